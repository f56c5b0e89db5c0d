#include "go_asm.h"
#include "textflag.h"

// LONGEST is the most bytes of a record that is taken, and PAGE divides the size of every page.
#define LONGEST 0x100000
#define PAGE 4096

// From any n on, this is the shuffle that moves a vector's first n bytes to its end.
DATA digitsToEnd<>+0(SB)/8, $0x8080808080808080
DATA digitsToEnd<>+8(SB)/8, $0x8080808080808080
DATA digitsToEnd<>+16(SB)/8, $0x0706050403020100
DATA digitsToEnd<>+24(SB)/8, $0x0f0e0d0c0b0a0908
GLOBL digitsToEnd<>(SB), RODATA|NOPTR, $32

#define SPLAT(value, X, Y) \
	MOVL         $value, AX; \
	VMOVD        AX, X;      \
	VPBROADCASTD X, Y

// DIGITS puts the 32 bytes at CX, less '0', in Y0, and counts in AX the digits that they start with.
#define DIGITS \
	VPXOR     (CX), Y5, Y0; \
	VPADDUSB  Y6, Y0, Y1;   \
	VPMOVMSKB Y1, AX;       \
	TZCNTL    AX, AX

// func recordsVector(first *[]byte, stride uintptr, count int, start *LeadIn, marks uint16, cells *Cell, width int) (passed int)
//
// R12 points at the record's slice, R13 at its cells, and R10 counts those left. SI is its first byte, and R11 its last.
// R8 is the member, whose value is from DX to CX, and R9 the marks so far.
// No vector is loaded from beyond R11, and a record passes only if CX, which never goes back, comes to R11.
TEXT ·recordsVector(SB), NOSPLIT, $0-64
	LEAQ   digitsToEnd<>(SB), DI
	MOVQ   first+0(FP), R12
	MOVQ   count+16(FP), R10
	MOVQ   cells+40(FP), R13
	MOVQ   width+48(FP), R15
	SHLQ   $4, R15
	SPLAT(0x02020202, X2, Y2)
	SPLAT(0x21212121, X3, Y3)
	SPLAT(0x5c5c5c5c, X4, Y4)
	SPLAT(0x30303030, X5, Y5)
	SPLAT(0x76767676, X6, Y6)
	SPLAT(0x010a010a, X7, Y7)
	SPLAT(0x00010064, X8, Y8)
	SPLAT(0x00012710, X9, Y9)
	MOVQ   $-1, AX
	VMOVQ  AX, X10              // a cell with no value

record:
	MOVQ  (R12), SI
	MOVQ  8(R12), R11
	DECQ  R11
	CMPQ  R11, $LONGEST
	JHS   done
	ADDQ  SI, R11
	LEAQ  const_Width(R11), AX
	XORQ  R11, AX
	CMPQ  AX, $PAGE
	JHS   done
	MOVQ  start+24(FP), R8
	MOVQ  SI, CX
	XORL  R9, R9
	MOVQ  R15, AX
	TESTQ AX, AX
	JZ    member

clear:
	VMOVDQU X10, -Cell__size(R13)(AX*1)
	SUBQ    $Cell__size, AX
	JNZ     clear

member:
	PREFETCHT0 2048(CX) // records mostly lie one after another

	MOVQ      LeadIn_Next(R8), R8
	MOVQ      LeadIn_Size(R8), DX
	VMOVDQU   (CX), Y0
	VPCMPEQB  LeadIn_Text(R8), Y0, Y0
	VPMOVMSKB Y0, AX
	INCL      AX
	TZCNTL    AX, AX                  // how many bytes are equal
	LEAQ      -1(DX), BX              // a size of 0 wraps, and so is never reached
	CMPQ      AX, BX
	JLS       done
	ADDQ      DX, CX
	CMPQ      CX, R11
	JHS       done
	ORW       LeadIn_Marks(R8), R9
	MOVQ      CX, DX
	MOVBLZX   (CX), BX
	CMPL      BX, $0x22               // a quote
	JNE       number

string:
	// With bit 1 flipped, the quote, the control characters and all outside ASCII are the signed bytes below 0x21.
	VMOVDQU   1(CX), Y0
	VPXOR     Y2, Y0, Y1
	VPCMPGTB  Y1, Y3, Y1
	VPCMPEQB  Y4, Y0, Y0
	VPOR      Y1, Y0, Y0
	VPMOVMSKB Y0, AX
	TZCNTL    AX, AX
	JCS       moreString
	LEAQ      2(CX)(AX*1), CX
	CMPB      -1(CX), $0x22
	JNE       done

notWhole:
	MOVQ  LeadIn_Place(R8), BX
	TESTQ BX, BX
	JZ    passed
	MOVQ  $-1, AX
	JMP   found

moreString:
	ADDQ $32, CX
	CMPQ CX, R11
	JLO  string
	JMP  done

	// An exponent, like anything else after a number, is left to fail as the next lead-in.
number:
	DIGITS
	JCS  done
	JZ   noDigit
	ADDQ AX, CX
	CMPL BX, $0x30
	JEQ  zero

afterDigits:
	CMPB  (CX), $0x2e
	JEQ   point
	MOVQ  LeadIn_Place(R8), BX
	TESTQ BX, BX
	JZ    passed
	CMPL  AX, $16
	JHI   notWhole

	// Digits are summed in pairs, fours and eights.
	VPSHUFB    (DI)(AX*1), X0, X0
	VPMADDUBSW X7, X0, X0
	VPMADDWD   X8, X0, X0
	VPACKUSDW  X0, X0, X0
	VPMADDWD   X9, X0, X0
	VMOVD      X0, AX
	VPEXTRD    $1, X0, R14
	IMULQ      $100000000, AX
	ADDQ       R14, AX

found:
	CMPQ BX, width+48(FP)
	JHI  done
	SHLQ $4, BX
	MOVQ AX, (Cell_Whole-Cell__size)(R13)(BX*1)
	SUBL SI, DX
	MOVL DX, (Cell_Start-Cell__size)(R13)(BX*1)
	MOVL CX, DX
	SUBL SI, DX
	MOVL DX, (Cell_End-Cell__size)(R13)(BX*1)

passed:
	CMPQ CX, R11
	JLO  member
	JHI  done
	CMPB (CX), $0x7d
	JNE  done
	CMPW R9, marks+32(FP)
	JNE  done
	ADDQ stride+8(FP), R12
	ADDQ R15, R13
	DECQ R10
	JNZ  record

done:
	MOVQ count+16(FP), AX
	SUBQ R10, AX
	MOVQ AX, passed+56(FP)
	VZEROUPPER
	RET

zero:
	CMPL AX, $1      // no digit may follow a leading 0
	JEQ  afterDigits
	JMP  done

point:
	INCQ CX
	CMPQ CX, R11
	JHS  done
	DIGITS
	JLS  done     // all digits, or none
	ADDQ AX, CX
	JMP  notWhole

minus:
	INCQ CX
	DIGITS
	JLS  done
	ADDQ AX, CX
	CMPB 1(DX), $0x30
	JNE  negative
	CMPL AX, $1
	JNE  done

negative:
	CMPB (CX), $0x2e
	JEQ  point
	JMP  notWhole

noDigit:
	CMPL BX, $0x2d
	JEQ  minus
	MOVL (CX), AX
	ADDQ $4, CX
	CMPL AX, $0x6c6c756e // null
	JEQ  notWhole
	CMPL AX, $0x65757274 // true
	JEQ  notWhole
	CMPL AX, $0x736c6166 // fals
	JNE  done
	INCQ CX
	CMPB -1(CX), $0x65
	JEQ  notWhole
	JMP  done
