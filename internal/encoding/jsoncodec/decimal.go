package jsoncodec

import (
	"encoding/base64"
	"errors"
	"math/big"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/cell"
	"github.com/varve-stream/varve/internal/encoding/scalar"
)

// The bounds on a decimal in base64, far above what a decimal column holds, since a string can hold more.
const (
	maxScale         = 1000
	maxUnscaledBytes = 1000
)

var (
	errUnchosen = errors.New("no schema says whether it is text or base64, which Debezium writes by default: " +
		"give the source format: {type: json, decimals: base64}, or decimals: text")
	errNoScale       = errors.New("it may be a decimal in base64, whose scale is not known: declare it decimal(p,s) and set decimals: base64, or else declare it string or set decimals: text")
	errNotUnscaled   = errors.New("not a decimal in base64")
	errMayBeUnscaled = errors.New("not a number: for Connect's decimals, give the source format: {type: json, decimals: base64}")
	errHugeDecimal   = errors.New("too many digits")
	errNotScaled     = errors.New("not a single value, nor a decimal's scale and value: declare a struct or a string")
)

func isNumeric(kind columnar.Kind) bool { return kind >= columnar.Int32 && kind <= columnar.Decimal }

// appendQuotedNumber adds a string to a numeric column. "1234" is also base64, of -2658824, so the text cannot say which it is.
func (d *Decoder) appendQuotedNumber(f *field, text []byte, c *columnar.Column) error {
	isDecimal, choice := f.typ.Kind == columnar.Decimal, d.options.Decimals
	switch {
	case f.writer != nil && f.writer.Type != "bytes", f.isKey, choice == DecimalsText:
	case choice == DecimalsBase64 && isDecimal:
		return d.appendUnscaled(f, text, f.typ.Scale, c)
	case choice == "" && !d.connectWrote:
		err := cell.AppendText(&f.spelling, text, c)
		if err != nil && isDecimal && d.decodeBase64(text) && text[len(text)-1] == '=' {
			return errMayBeUnscaled
		}
		return err
	case isDecimal:
		return errUnchosen
	case string(text) != "Infinity" && d.decodeBase64(text):
		return errNoScale
	}
	return cell.AppendText(&f.spelling, text, c)
}

// decodeBase64 sets d.unscaled, if text is some bytes as Connect writes them.
func (d *Decoder) decodeBase64(text []byte) bool {
	decoded, err := base64.StdEncoding.AppendDecode(d.unscaled[:0], text)
	d.unscaled = decoded
	return err == nil && len(decoded) > 0
}

// appendUnscaled adds Connect's Decimal: the base64 of the number times 10^scale, in two's complement, big end first.
func (d *Decoder) appendUnscaled(f *field, text []byte, scale int, c *columnar.Column) error {
	if !d.decodeBase64(text) {
		return errNotUnscaled
	}
	if len(d.unscaled) > maxUnscaledBytes || scale < -maxScale || scale > maxScale {
		return errHugeDecimal
	}
	d.digits = appendDigits(d.digits[:0], d.unscaled)
	d.spelt = appendScaled(d.spelt[:0], d.digits, scale)
	return cell.AppendText(&f.spelling, d.spelt, c)
}

func appendDigits(dst, unscaled []byte) []byte {
	sign := int64(int8(unscaled[0]) >> 7)
	if len(unscaled) > 16 {
		n := new(big.Int).SetBytes(unscaled)
		return n.Add(n, new(big.Int).Lsh(big.NewInt(sign), uint(8*len(unscaled)))).Append(dst, 10)
	}
	high, low := sign, uint64(sign)
	for _, b := range unscaled {
		high, low = high<<8|int64(low>>56), low<<8|uint64(b)
	}
	return scalar.AppendDecimal(dst, decimal128.New(high, low), 0)
}

// appendScaled writes a whole number's digits divided by 10^scale, without an exponent.
func appendScaled(dst, digits []byte, scale int) []byte {
	if digits[0] == '-' {
		dst, digits = append(dst, '-'), digits[1:]
	}
	point := len(digits) - scale
	switch {
	case scale <= 0 && digits[0] == '0':
		return append(dst, '0')
	case scale <= 0:
		return appendZeros(append(dst, digits...), -scale)
	case point <= 0:
		return append(appendZeros(append(dst, "0."...), -point), digits...)
	}
	return append(append(append(dst, digits[:point]...), '.'), digits[point:]...)
}

func appendZeros(dst []byte, count int) []byte {
	for range count {
		dst = append(dst, '0')
	}
	return dst
}

func (d *Decoder) mayBeVariableScale(f *field) bool {
	if f.writer != nil {
		return f.writer.Name == variableScaleName
	}
	return d.connectWrote || d.options.Decimals == DecimalsBase64
}

// appendVariableScale adds Debezium's {"scale": 2, "value": "B88="}, whose brace is at pos.
func (d *Decoder) appendVariableScale(f *field, pos int, c *columnar.Column) error {
	s := &d.scanner
	var scaleAt, valueAt token
	for name, value := range s.members(pos) {
		switch string(d.unquoted(name)) {
		case "scale":
			scaleAt = value
		case "value":
			valueAt = value
		default:
			return errNotScaled
		}
	}
	scale, err := scalar.ParseInt(s.text(scaleAt))
	if err != nil || scale != int64(int32(scale)) || valueAt.End == 0 || s.data[valueAt.Start] != '"' {
		return errNotScaled
	}
	return d.appendUnscaled(f, d.unquoted(valueAt), int(scale), c)
}
