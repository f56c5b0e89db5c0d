#include "go_asm.h"
#include "textflag.h"

// func decodeVector(plain, block []byte, written, read int, tags *tagTable) (nowWritten, nowRead int)
//
// Each turn takes a short literal, or none, and then a copy. SI is at a tag, which is AX's low byte, and DI where its bytes go.
// A turn starts with SI below R11, and DI below R10.
TEXT ·decodeVector(SB), NOSPLIT, $0-88
	MOVQ    plain_base+0(FP), R9
	MOVQ    plain_len+8(FP), R10
	LEAQ    -const_margin(R9)(R10*1), R10
	MOVQ    written+48(FP), DI
	ADDQ    R9, DI
	MOVQ    block_base+24(FP), SI
	MOVQ    block_len+32(FP), R11
	LEAQ    -const_margin(SI)(R11*1), R11
	ADDQ    read+56(FP), SI
	MOVQ    tags+64(FP), R8
	MOVBLZX (SI), AX
	MOVQ    $-2, R15
	PCALIGN $32

turn:
	PREFETCHT0 1024(SI)
	PREFETCHT0 1024(DI)

	MOVBLZX AX, DX
	VMOVDQU 1(SI), Y0
	VMOVDQU 33(SI), Y1
	VMOVDQU Y0, (DI)
	VMOVDQU Y1, 32(DI)
	ANDL    $0xf3, AX
	CMPL    AX, $(const_longLiteral<<2)
	JEQ     longLiteral
	SHRL    $2, DX
	LEAQ    1(DI)(DX*1), CX
	TESTB   $3, AX
	CMOVQNE R15, DX
	CMOVQEQ CX, DI
	MOVL    2(SI)(DX*1), AX
	LEAQ    2(SI)(DX*1), SI

copy:
	// The loop waits only for each next tag, so that is picked from the four bytes in AX, and not loaded.
	MOVBLZX AX, R12
	RORXL   $8, AX, DX
	RORXL   $24, AX, BX
	TESTB   $const_copy1, AX
	RORXL   $16, AX, AX
	CMOVLEQ BX, AX
	MOVL    tagTable_size(R8)(R12*4), CX
	ANDL    tagTable_mask(R8)(R12*4), DX
	ADDL    tagTable_high(R8)(R12*4), DX
	ANDL    $3, R12
	CMPL    DX, CX
	JLO     unusual

offset:
	MOVQ    DI, BX
	SUBQ    DX, BX
	CMPQ    BX, R9
	JLT     done
	LEAQ    1(SI)(R12*1), SI
	VMOVDQU (BX), Y0
	VMOVDQU Y0, (DI)
	CMPL    CX, $32
	JHI     secondHalf

copied:
	ADDQ CX, DI
	CMPQ SI, R11
	JHS  done
	CMPQ DI, R10
	JLO  turn
	JMP  done

secondHalf:
	VMOVDQU 32(BX), Y0
	VMOVDQU Y0, 32(DI)
	JMP     copied

unusual:
	// It leaves a second literal, and a copy that runs into itself.
	CMPL    R12, $const_copy4
	JNE     done
	MOVL    1(SI), DX
	MOVBLZX 5(SI), AX
	MOVL    $4, R12
	CMPL    DX, CX
	JHS     offset
	JMP     done

longLiteral:
	// It takes those whose size is in one byte.
	CMPL    AX, DX
	JNE     done
	MOVBLZX 1(SI), CX
	LEAQ    3(SI)(CX*1), R12
	LEAQ    1(DI)(CX*1), R13
	CMPQ    R12, R11
	JHS     done
	CMPQ    R13, R10
	JHS     done

long:
	VMOVDQU 2(SI), Y0
	VMOVDQU 34(SI), Y1
	VMOVDQU Y0, (DI)
	VMOVDQU Y1, 32(DI)
	ADDQ    $64, SI
	ADDQ    $64, DI
	CMPQ    DI, R13
	JLO     long
	MOVQ    R12, SI
	MOVQ    R13, DI
	MOVL    (SI), AX
	JMP     copy

done:
	SUBQ R9, DI
	SUBQ block_base+24(FP), SI
	MOVQ DI, nowWritten+72(FP)
	MOVQ SI, nowRead+80(FP)
	VZEROUPPER
	RET
