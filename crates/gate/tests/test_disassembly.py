import pytest

from cuckoo_gate.disassembly import count_loop_instructions, count_loops_by_case, parse_listing
from cuckoo_gate.instructions import AARCH64, X86_64
from cuckoo_gate.process import GateError

X86_FORMAT, ARM_FORMAT = "elf64-x86-64", "elf64-littleaarch64"


def format_listing(file_format, functions):
    """Instruction i has address i. `text @ symbol` gives it a relocation."""
    lines = [f"lib.rlib(lib.o):\tfile format {file_format}"]
    for name, body in functions:
        lines += ["", f"{0:016x} <{name}>:"]
        for address, instruction in enumerate(filter(None, body.split("; "))):
            text, _, symbol = instruction.partition(" @ ")
            lines.append(f"{address:8x}:      \t" + text.replace(" ", "\t", 1))
            if symbol:
                lines.append(f"\t\t{address:016x}:  R_ANY\t{symbol}")
    return "\n".join(lines)


def count_in_loops(file_format, body):
    (function,) = parse_listing(format_listing(file_format, [("f", body)]))
    return count_loop_instructions(function)


@pytest.mark.parametrize(
    ("architecture", "text", "expected"),
    [
        (X86_64, "add rax, 0x1", ""),
        (X86_64, "kmovw eax, k1", "vector"),
        (X86_64, "vgatherqpd zmm1 {k1}, qword ptr [r12 + 8*zmm2]", "vector memory gathers"),
        (X86_64, "vpscatterdd dword ptr [rax + 4*zmm0] {k1}, zmm1", "vector memory gathers"),
        (X86_64, "vpinsrd xmm0, xmm0, eax, 0x1", "vector lane_inserts"),
        (X86_64, "pinsrw xmm0, word ptr [rax], 0x1", "vector memory lane_inserts"),
        (X86_64, "vmovhps xmm0, xmm0, qword ptr [r12 + 8*rax]", "vector memory lane_loads"),
        (X86_64, "vmovhps qword ptr [rax], xmm0", "vector memory"),
        (X86_64, "vmovdqa64 zmm12, zmmword ptr [rsp + 0x200]", "vector memory spills"),
        (X86_64, "mov qword ptr [rsp], rax", "memory spills"),
        (X86_64, "mov edx, dword ptr [rsp + rcx + 0x300]", "memory"),
        (X86_64, "lea rdi, [rsp + 0x240]", ""),
        (X86_64, "prefetcht0 byte ptr [r12 + 8*rdx]", "prefetches"),
        (X86_64, "call r14", "calls"),
        (AARCH64, "add x8, sp, #0x140", ""),
        (AARCH64, "mul v20.4s, v18.4s, v11.s[0]", "vector"),
        (AARCH64, "mov v0.d[1], x8", "vector lane_inserts"),
        (AARCH64, "mov v0.d[1], v1.d[0]", "vector"),
        (AARCH64, "mov x8, v0.d[1]", "vector"),
        (AARCH64, "ld1 { v17.d }[1], [x14]", "vector memory lane_loads"),
        (AARCH64, "ld1d { z0.d }, p0/z, [x0, z1.d, lsl #3]", "vector memory gathers"),
        (AARCH64, "ldp q12, q11, [sp, #0x40]", "vector memory spills"),
        (AARCH64, "ldr w8, [sp, x9]", "memory"),
        (AARCH64, "prfm pldl1keep, [x19]", "prefetches"),
        (AARCH64, "b.lo 0xb0", ""),
        (AARCH64, "blr x8", "calls"),
    ],
)
def test_instruction_classes(architecture, text, expected):
    classes = architecture.classify_instruction(text, has_frame_pointer=False)
    assert classes == {"instructions", *expected.split()}


@pytest.mark.parametrize(
    ("file_format", "body", "expected"),
    [
        (X86_FORMAT, "xor eax, eax; inc rax; nop; jne 0x1 <f+0x1>; ret", 2),
        (X86_FORMAT, "jmp 0x0 <f>", 1),
        # A backward branch that closes no cycle.
        (X86_FORMAT, "jmp 0x3; inc rax; ret; dec rax; jmp 0x1", 0),
        # A block of the loop that is laid out after the return.
        (X86_FORMAT, "je 0x3; jne 0x0; ret; inc rax; jmp 0x1", 4),
        # An exit between two blocks of the loop.
        (X86_FORMAT, "je 0x3; inc rax; ret; jmp 0x0", 2),
        # Nested loops, and the code between consecutive loops.
        (X86_FORMAT, "inc rax; jne 0x1; jne 0x0; inc rbx; jne 0x4; ret", 4),
        # A jump table.
        (X86_FORMAT, "jmp rax; inc rbx; jmp 0x0; ret", 3),
        # A panic does not fall through, but another call does.
        (X86_FORMAT, "je 0x2; call qword ptr [rip] @ core::panicking::panic-0x4; jmp 0x0", 2),
        (X86_FORMAT, "je 0x2; call qword ptr [rip] @ memcpy-0x4; jmp 0x0", 3),
        (ARM_FORMAT, "mov x0, xzr; add x0, x0, #0x1; tbz w0, #0x3, 0x1 <f+0x1>; ret", 2),
        (ARM_FORMAT, "cbz x0, 0x2; bl 0x1 @ core::slice::index::slice_index_fail; b 0x0", 2),
        (ARM_FORMAT, "bl 0x0 @ memcpy; b.ne 0x0; ret", 2),
        # An unrelocated tail call appears to branch to itself.
        (ARM_FORMAT, "add x0, x0, #0x1; b 0x1 <f+0x1> @ memcpy", 0),
    ],
)
def test_loop_detection(file_format, body, expected):
    assert count_in_loops(file_format, body)["instructions"] == expected


@pytest.mark.parametrize(
    ("file_format", "prologue", "loop"),
    [
        (X86_FORMAT, "mov rbp, rsp", "mov rax, qword ptr [rbp - 0x28]; jmp 0x1"),
        (ARM_FORMAT, "add x29, sp, #0x30", "ldur x9, [x29, #-0x28]; b 0x1"),
    ],
)
def test_frame_pointer_addresses_spills_only_after_setup(file_format, prologue, loop):
    assert count_in_loops(file_format, f"{prologue}; {loop}")["spills"] == 1
    assert count_in_loops(file_format, f"nop; {loop}")["spills"] == 0


def test_comments_are_not_operands():
    counts = count_in_loops(X86_FORMAT, "vpshufd zmm1, zmm1, 0xb1  # zmm1 = zmm1[1,0]; jmp 0x0")
    assert (counts["vector"], counts["memory"]) == (1, 0)


def test_capture_groups_name_cases():
    functions = [
        ("probe::<Fixed<8, 4>>", ""),  # Merged with the next function.
        ("probe::<Fixed<8, 8>>", "jmp 0x0"),
        ("probe::<Fixed<16, 4>> (.llvm.123)", "inc rax; jmp 0x0"),
        ("probe::<Fixed<16, 4>> (.llvm.456)", "inc rax; jmp 0x0"),
        ("probe_overflow::<Fixed<16, 4>>", "jmp 0x0"),
        ("insert::<Fixed<16, 4>>", "jmp 0x0"),
    ]
    parsed = parse_listing(format_listing(X86_FORMAT, functions))
    cases = count_loops_by_case(
        parsed, "probe.{bits}x{slots}", r"^probe.*<(?P<bits>\d+), (?P<slots>\d)>>$"
    )
    instruction_counts = {case: counts["instructions"] for case, counts in cases.items()}
    assert instruction_counts == {"probe.8x4": 1, "probe.8x8": 1, "probe.16x4": 3}


def test_unsupported_architecture_is_an_error():
    with pytest.raises(GateError, match="unsupported file format 'elf32-i386'"):
        count_in_loops("elf32-i386", "ret")
