#include "go_asm.h"
#include "textflag.h"

#define PREPARE_SPECIAL \
	VMOVI $0x02, V2.B16; \
	VMOVI $0x21, V3.B16; \
	VMOVI $0x5f, V4.B16; \
	VMOVI $0x5c, V5.B16

// LOAD puts the 16 bytes at R0+R1 in V0.
#define LOAD \
	ADD  R1, R0, R10; \
	VLD1 (R10), [V0.B16]

// FIRST sets R10 to the index of the first byte of V0 that is not zero, or to 16, and compares it with 16.
#define FIRST \
	VMOV V0.D[0], R10;      \
	VMOV V0.D[1], R11;      \
	CMP  $0, R10;           \
	CSEL EQ, R11, R10, R10; \
	CSET EQ, R11;           \
	RBIT R10, R10;          \
	CLZ  R10, R10;          \
	ADD  R11<<6, R10, R10;  \
	LSR  $3, R10, R10;      \
	CMP  $16, R10

// SKIP_PLAIN moves R1 past at most 16 plain bytes, and sets EQ if there were 16. With bit 1
// flipped and 0x21 taken away, the quote, the control characters and all outside ASCII are 0x5f or more.
#define SKIP_PLAIN \
	LOAD;                         \
	VEOR  V2.B16, V0.B16, V1.B16; \
	VSUB  V3.B16, V1.B16, V1.B16; \
	VUMIN V4.B16, V1.B16, V1.B16; \
	VCMEQ V4.B16, V1.B16, V1.B16; \
	VCMEQ V5.B16, V0.B16, V0.B16; \
	VORR  V1.B16, V0.B16, V0.B16; \
	FIRST;                        \
	ADD   R10, R1

// func plainVector(text []byte) int
TEXT ·plainVector(SB), NOSPLIT, $0-32
	MOVD text_base+0(FP), R0
	MOVD text_len+8(FP), R2
	SUB  $16, R2             // where the last read starts
	MOVD $0, R1
	PREPARE_SPECIAL

loop:
	SKIP_PLAIN
	BNE  done
	CMP  R2, R1
	BLT  loop
	MOVD R2, R1
	SKIP_PLAIN

done:
	MOVD R1, ret+24(FP)
	RET

// AT_LEAST sets all the bits of each byte of out for which in has limit or more.
#define AT_LEAST(limit, in, out) \
	VUMIN limit.B16, in.B16, out.B16; \
	VCMEQ limit.B16, out.B16, out.B16

// func unicodeVector(text []byte, pos int) int
//
// V1 has the bytes, and V2 those before them. V0 gathers the reasons to stop.
TEXT ·unicodeVector(SB), NOSPLIT, $0-40
	MOVD  text_base+0(FP), R0
	MOVD  text_len+8(FP), R2
	MOVD  pos+24(FP), R1
	SUB   $16, R2
	VMOVI $0x00, V4.B16
	VMOVI $0xc0, V16.B16
	VMOVI $0xe0, V17.B16
	VMOVI $0x80, V18.B16
	VMOVI $0x20, V19.B16
	VMOVI $0x0d, V20.B16
	VMOVI $0xfe, V21.B16
	VMOVI $0xf0, V22.B16
	VMOVI $0x22, V23.B16
	VMOVI $0x5c, V24.B16

loop:
	ADD  R1, R0, R10
	VLD1 (R10), [V1.B16]
	SUB  $1, R10
	VLD1 (R10), [V2.B16]
	SUB  $1, R10
	VLD1 (R10), [V0.B16]

	// A byte must continue a character just if the one before is 0xc0 or more, or the one before that 0xe0 or more.
	AT_LEAST(V17, V0, V0)
	AT_LEAST(V16, V2, V3)
	VORR  V3.B16, V0.B16, V0.B16
	VAND  V16.B16, V1.B16, V3.B16
	VCMEQ V18.B16, V3.B16, V3.B16
	VEOR  V3.B16, V0.B16, V0.B16

	// Below 0xa0 after 0xe0 is too long a spelling, and 0xa0 or more after 0xed a surrogate.
	VCMTST V19.B16, V1.B16, V3.B16
	VAND   V20.B16, V3.B16, V3.B16
	VORR   V17.B16, V3.B16, V3.B16
	VCMEQ  V2.B16, V3.B16, V3.B16
	VORR   V3.B16, V0.B16, V0.B16

	// 0xc0 and 0xc1 are never valid, and 0xf0 or more is left to the caller.
	VAND  V21.B16, V1.B16, V3.B16
	VCMEQ V16.B16, V3.B16, V3.B16
	VORR  V3.B16, V0.B16, V0.B16
	AT_LEAST(V22, V1, V3)
	VORR  V3.B16, V0.B16, V0.B16

	// Control characters have none of the top three bits. Then the quote and the backslash.
	VAND  V17.B16, V1.B16, V3.B16
	VCMEQ V4.B16, V3.B16, V3.B16
	VORR  V3.B16, V0.B16, V0.B16
	VCMEQ V23.B16, V1.B16, V3.B16
	VORR  V3.B16, V0.B16, V0.B16
	VCMEQ V24.B16, V1.B16, V3.B16
	VORR  V3.B16, V0.B16, V0.B16

	FIRST
	ADD R10, R1
	BNE done
	CMP R2, R1
	BLE loop

done:
	MOVD R1, ret+32(FP)
	RET

// func followVector(data []byte, pos int, previous *LeadIn) (end int, last *LeadIn, marks uint16, matched bool)
//
// R2 is pos, R3 previous, R4 the member after it, and R5 the marks. The member's value is from R6 to R1.
TEXT ·followVector(SB), NOSPLIT, $0-59
	MOVD  data_base+0(FP), R0
	MOVD  pos+24(FP), R2
	MOVD  previous+32(FP), R3
	MOVD  $0, R5
	PREPARE_SPECIAL
	VMOVI $0x30, V6.B16
	VMOVI $10, V7.B16

member:
	MOVD LeadIn_Next(R3), R4
	MOVD LeadIn_Size(R4), R6
	CBZ  R6, unmatched
	ADD  R2, R0, R10
	VLD1 (R10), [V16.B16, V17.B16]
	ADD  $LeadIn_Text, R4, R10
	VLD1 (R10), [V18.B16, V19.B16]
	VEOR V16.B16, V18.B16, V0.B16
	FIRST
	BNE  compared
	VEOR V17.B16, V19.B16, V0.B16
	FIRST
	ADD  $16, R10

compared:
	CMP   R6, R10        // so many bytes are equal
	BLO   unmatched
	ADD   R2, R6
	ADD   $1, R6, R1
	MOVBU (R0)(R6), R10
	CMP   $0x22, R10     // a quote
	BEQ   string
	MOVD  $0, R7         // all ones after a point, so that no byte passes for a digit after another
	SUB   $0x30, R10
	CBZ   R10, number    // no digit may follow a leading 0
	CMP   $9, R10
	BHI   noDigit

digits:
	LOAD
	VSUB  V6.B16, V0.B16, V0.B16
	VUMIN V7.B16, V0.B16, V0.B16
	VCMEQ V7.B16, V0.B16, V0.B16
	FIRST
	ADD   R10, R1
	BEQ   digits

number:
	MOVBU (R0)(R1), R10
	CMP   $0x2e, R10    // a point
	BEQ   point
	ORR   $0x20, R10
	CMP   $0x65, R10    // e or E
	BEQ   other

passed:
	MOVD  R1, R2
	MOVD  R4, R3
	MOVHU LeadIn_Marks(R4), R10
	ORR   R10, R5
	MOVD  LeadIn_Found(R4), R10
	CBZ   R10, member
	MOVD  R6, Token_Start(R10)
	MOVD  R1, Token_End(R10)
	MOVB  ZR, Token_Escaped(R10)
	B     member

point:
	ADD   $1, R1
	MOVBU (R0)(R1), R10
	SUB   $0x30, R10
	ORR   R7, R10
	CMP   $9, R10
	BHI   other
	MOVD  $-1, R7
	ADD   $1, R1
	B     digits

noDigit:
	CMP   $(0x2d-0x30), R10 // a minus
	BEQ   minus
	MOVWU (R0)(R6), R10
	ADD   $4, R6, R1
	CMPW  $0x6c6c756e, R10  // null
	BEQ   passed
	CMPW  $0x65757274, R10  // true
	BEQ   passed
	CMPW  $0x736c6166, R10  // fals
	BNE   other
	MOVBU (R0)(R1), R10
	ADD   $1, R1
	CMP   $0x65, R10
	BEQ   passed
	B     other

minus:
	MOVBU (R0)(R1), R10
	ADD   $1, R1
	SUB   $0x30, R10
	CBZ   R10, number
	CMP   $9, R10
	BLS   digits
	B     other

string:
	SKIP_PLAIN
	BEQ   string
	MOVBU (R0)(R1), R10
	ADD   $1, R1
	CMP   $0x22, R10
	BEQ   passed

other:
	MOVD $1, R10
	B    done

unmatched:
	MOVD $0, R10

done:
	MOVD R2, end+40(FP)
	MOVD R3, last+48(FP)
	MOVH R5, marks+56(FP)
	MOVB R10, matched+58(FP)
	RET
