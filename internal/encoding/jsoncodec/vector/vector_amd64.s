#include "go_asm.h"
#include "textflag.h"

DATA splats<>+0(SB)/4, $0x02020202
DATA splats<>+4(SB)/4, $0x21212121
DATA splats<>+8(SB)/4, $0x5c5c5c5c
DATA splats<>+12(SB)/4, $0x50505050
DATA splats<>+16(SB)/4, $0x89898989
DATA splats<>+20(SB)/4, $0x40404040
DATA splats<>+24(SB)/4, $0x60606060
DATA splats<>+28(SB)/4, $0x70707070
DATA splats<>+32(SB)/4, $0xc0c0c0c0
DATA splats<>+36(SB)/4, $0xfefefefe
DATA splats<>+40(SB)/4, $0xa0a0a0a0
DATA splats<>+44(SB)/4, $0xe0e0e0e0
DATA splats<>+48(SB)/4, $0xedededed
GLOBL splats<>(SB), RODATA|NOPTR, $52

#define PREPARE_SPECIAL \
	VPBROADCASTD splats<>+0(SB), Y2; \
	VPBROADCASTD splats<>+4(SB), Y3; \
	VPBROADCASTD splats<>+8(SB), Y4

// SPECIAL sets a bit of AX for each of the 32 bytes at SI+CX that is not plain, and tests AX. With bit 1
// flipped, the quote, the control characters and all outside ASCII are the signed bytes below 0x21.
#define SPECIAL \
	VMOVDQU   (SI)(CX*1), Y0; \
	VPXOR     Y2, Y0, Y1;     \
	VPCMPGTB  Y1, Y3, Y1;     \
	VPCMPEQB  Y4, Y0, Y0;     \
	VPOR      Y1, Y0, Y0;     \
	VPMOVMSKB Y0, AX;         \
	TESTL     AX, AX

// func plainVector(text []byte) int
TEXT ·plainVector(SB), NOSPLIT, $0-32
	MOVQ text_base+0(FP), SI
	MOVQ text_len+8(FP), DX
	SUBQ $32, DX             // where the last read starts
	XORL CX, CX
	PREPARE_SPECIAL

loop:
	SPECIAL
	JNZ  done
	ADDQ $32, CX
	CMPQ CX, DX
	JLT  loop
	MOVQ DX, CX
	SPECIAL

done:
	TZCNTL AX, AX        // 32 if no bit is set
	ADDQ   AX, CX
	MOVQ   CX, ret+24(FP)
	VZEROUPPER
	RET

// func unicodeVector(text []byte, pos int) int
//
// Y0 has the bytes, and Y5 those before them. The top bits of Y1 gather the reasons to stop.
TEXT ·unicodeVector(SB), NOSPLIT, $0-40
	MOVQ         text_base+0(FP), SI
	MOVQ         text_len+8(FP), DX
	MOVQ         pos+24(FP), CX
	SUBQ         $32, DX
	PREPARE_SPECIAL
	VPBROADCASTD splats<>+20(SB), Y7
	VPBROADCASTD splats<>+24(SB), Y8
	VPBROADCASTD splats<>+28(SB), Y9
	VPBROADCASTD splats<>+32(SB), Y10
	VPBROADCASTD splats<>+36(SB), Y11
	VPBROADCASTD splats<>+40(SB), Y12
	VPBROADCASTD splats<>+44(SB), Y13
	VPBROADCASTD splats<>+48(SB), Y14

loop:
	VMOVDQU (SI)(CX*1), Y0
	VMOVDQU -1(SI)(CX*1), Y5

	// A byte must continue a character just if the one before is 0xc0 or more, or the one before that 0xe0 or more.
	VMOVDQU  -2(SI)(CX*1), Y1
	VPSUBUSB Y8, Y1, Y1
	VPSUBUSB Y7, Y5, Y6
	VPOR     Y6, Y1, Y1
	VPCMPGTB Y0, Y10, Y6
	VPXOR    Y6, Y1, Y1

	// Below 0xa0 after 0xe0 is too long a spelling, and 0xa0 or more after 0xed a surrogate.
	VPCMPGTB  Y0, Y12, Y6
	VPBLENDVB Y6, Y13, Y14, Y6
	VPCMPEQB  Y5, Y6, Y6
	VPOR      Y6, Y1, Y1

	// 0xc0 and 0xc1 are never valid, and 0xf0 or more is left to the caller.
	VPAND    Y11, Y0, Y6
	VPCMPEQB Y10, Y6, Y6
	VPOR     Y6, Y1, Y1
	VPSUBUSB Y9, Y0, Y6
	VPOR     Y6, Y1, Y1

	// What is not plain, and yet is ASCII.
	VPXOR    Y2, Y0, Y6
	VPCMPGTB Y6, Y3, Y6
	VPANDN   Y6, Y0, Y6
	VPOR     Y6, Y1, Y1
	VPCMPEQB Y4, Y0, Y6
	VPOR     Y6, Y1, Y1

	VPMOVMSKB Y1, AX
	TESTL     AX, AX
	JNZ       found
	ADDQ      $32, CX
	CMPQ      CX, DX
	JLE       loop
	JMP       done

found:
	TZCNTL AX, AX
	ADDQ   AX, CX

done:
	MOVQ CX, ret+32(FP)
	VZEROUPPER
	RET

// func followVector(data []byte, pos int, previous *LeadIn) (end int, last *LeadIn, marks uint16, matched bool)
//
// DI is pos, BX previous, R8 the member after it, and R9 the marks. The member's value is from DX to CX.
TEXT ·followVector(SB), NOSPLIT, $0-59
	MOVQ         data_base+0(FP), SI
	MOVQ         pos+24(FP), DI
	MOVQ         previous+32(FP), BX
	XORL         R9, R9
	PREPARE_SPECIAL
	VPBROADCASTD splats<>+12(SB), X5
	VPBROADCASTD splats<>+16(SB), X6

member:
	MOVQ      LeadIn_Next(BX), R8
	MOVQ      LeadIn_Size(R8), DX
	VMOVDQU   (SI)(DI*1), Y0
	VPCMPEQB  LeadIn_Text(R8), Y0, Y0
	VPMOVMSKB Y0, AX
	NOTL      AX
	TZCNTL    AX, AX                  // how many bytes are equal
	LEAQ      -1(DX), CX              // a size of 0 wraps, and so is never reached
	CMPQ      AX, CX
	JLS       unmatched
	ADDQ      DI, DX
	LEAQ      1(DX), CX
	MOVBLZX   (SI)(DX*1), AX
	CMPL      AX, $0x22               // a quote
	JEQ       string
	XORL      R10, R10                // all ones after a point, so that no byte passes for a digit after another
	SUBL $0x30, AX
	JEQ  number    // no digit may follow a leading 0
	CMPL AX, $9
	JHI  noDigit

digits:
	// Adding 0x50 makes the digits the ten least signed bytes.
	VPADDB    (SI)(CX*1), X5, X0
	VPCMPGTB  X6, X0, X0
	VPMOVMSKB X0, AX
	TESTL     AX, AX
	JZ        moreDigits
	TZCNTL    AX, AX
	ADDQ      AX, CX

number:
	MOVBLZX (SI)(CX*1), AX
	CMPL    AX, $0x2e      // a point
	JEQ     point
	ORL     $0x20, AX
	CMPL    AX, $0x65      // e or E
	JEQ     other

passed:
	MOVQ  CX, DI
	MOVQ  R8, BX
	ORW   LeadIn_Marks(R8), R9
	MOVQ  LeadIn_Found(R8), AX
	TESTQ AX, AX
	JZ    member
	MOVQ  DX, Token_Start(AX)
	MOVQ  CX, Token_End(AX)
	MOVB  $0, Token_Escaped(AX)
	JMP   member

point:
	MOVBLZX 1(SI)(CX*1), AX
	SUBL    $0x30, AX
	ORL     R10, AX
	CMPL    AX, $9
	JHI     other
	MOVL    $-1, R10
	ADDQ    $2, CX
	JMP     digits

noDigit:
	MOVL (SI)(DX*1), AX
	CMPB AX, $0x2d      // a minus
	JEQ  minus
	LEAQ 4(DX), CX
	CMPL AX, $0x6c6c756e // null
	JEQ  passed
	CMPL AX, $0x65757274 // true
	JEQ  passed
	CMPL AX, $0x736c6166 // fals
	JNE  other
	INCQ CX
	CMPB 4(SI)(DX*1), $0x65
	JEQ  passed
	JMP  other

minus:
	LEAQ    2(DX), CX
	MOVBLZX 1(SI)(DX*1), AX
	SUBL    $0x30, AX
	JEQ     number
	CMPL    AX, $9
	JLS     digits
	JMP     other

moreDigits:
	ADDQ $16, CX
	JMP  digits

moreString:
	ADDQ $32, CX

string:
	SPECIAL
	JZ     moreString
	TZCNTL AX, AX
	LEAQ   1(CX)(AX*1), CX
	CMPB   -1(SI)(CX*1), $0x22
	JEQ    passed

other:
	MOVB $1, matched+58(FP)
	JMP  done

unmatched:
	MOVB $0, matched+58(FP)

done:
	MOVQ DI, end+40(FP)
	MOVQ BX, last+48(FP)
	MOVW R9, marks+56(FP)
	VZEROUPPER
	RET
