# Reads the first argument as a decimal number, calls `function` on it, and prints the result.
    li a0, 0
    ld t0, 16(sp)
    beqz t0, run
read:
    lbu t1, 0(t0)
    beqz t1, run
    li t2, 10
    mul a0, a0, t2
    addi t1, t1, -48
    add a0, a0, t1
    addi t0, t0, 1
    j read
run:
    call function
    addi a1, sp, -1
    li t2, 10
    sb t2, 0(a1)
    mv t0, a0
    bgez t0, digit
    neg t0, t0
digit:
    remu t1, t0, t2
    divu t0, t0, t2
    addi t1, t1, 48
    addi a1, a1, -1
    sb t1, 0(a1)
    bnez t0, digit
    bgez a0, write
    li t1, 45
    addi a1, a1, -1
    sb t1, 0(a1)
write:
    li a0, 1
    sub a2, sp, a1
    li a7, 64
    ecall
    li a0, 0
    li a7, 93
    ecall
function:
