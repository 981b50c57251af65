"""Instruction classes and control flow of x86-64 (Intel syntax) and AArch64."""

import re
from dataclasses import dataclass

METRICS = (
    "instructions",
    "vector",
    "memory",
    "gathers",
    "lane_inserts",
    "lane_loads",
    "spills",
    "prefetches",
    "calls",
)


@dataclass(frozen=True)
class Architecture:
    """Regexes that are matched at the start of `mnemonic operands`."""

    classes: dict[str, str]
    """The regex of each metric, except `instructions` and `spills`."""
    stack_slot: str
    """An address at a constant offset from one of `{registers}`."""
    stack_pointer: str
    frame_pointer: str
    frame_setup: str
    """The instruction without which `frame_pointer` is a general register."""
    branch: str
    no_fallthrough: str

    def classify_instruction(self, text: str, has_frame_pointer: bool) -> set[str]:
        """Returns the metrics that the instruction `text` counts towards."""
        if text.startswith("nop"):
            return set()  # Alignment padding depends on addresses, not on the code.
        classes = {name for name, regex in self.classes.items() if re.match(regex, text)}
        registers = self.stack_pointer + (f"|{self.frame_pointer}" if has_frame_pointer else "")
        if "memory" in classes and re.match(self.stack_slot.format(registers=registers), text):
            classes.add("spills")
        return classes | {"instructions"}


X86_64 = Architecture(
    classes={
        "vector": r".*\b(?:[xyz]mm\d+|k[0-7])\b",
        "memory": r"(?!lea |prefetch).*\[",
        "gathers": r"vp?(?:gather|scatter)",
        "lane_inserts": r"v?pinsr[bwdq] ",
        "lane_loads": r"v?(?:mov[hl]p[sd]|insertps) xmm.*\[",
        "prefetches": r"prefetch",
        "calls": r"call ",
    },
    stack_slot=r".*\[(?:{registers})(?: [+-] 0x[0-9a-f]+)?\]",
    stack_pointer="rsp",
    frame_pointer="rbp",
    frame_setup=r"mov rbp, rsp$",
    branch=r"j[a-z]+ ",
    no_fallthrough=r"(?:jmp|ret|ud2|int3)\b",
)

AARCH64 = Architecture(
    classes={
        "vector": r".*\b(?:[vz]\d+\.|[qdshb]\d+\b)",
        "memory": r"(?!prf).*, \[",
        "gathers": r"(?:ld|st)\w+ .*, \[[^\]]*\bz\d+\.",
        "lane_inserts": r"(?:mov|ins|fmov) v\d+\.[bhsd]\[\d+\], [wx]",
        "lane_loads": r"ld[1-4] \{.*\}\[\d+\]",
        "prefetches": r"prfu?m ",
        "calls": r"blr? ",
    },
    stack_slot=r".*\[(?:{registers})(?:, #-?\w+)?\]",
    stack_pointer="sp",
    frame_pointer="x29",
    frame_setup=r"(?:mov|add) x29, sp\b",
    branch=r"(?:b|br|b\.\w+|[ct]bn?z) ",
    no_fallthrough=r"(?:b|br|ret|brk|udf)(?: |$)",
)

ARCHITECTURES = {"elf64-x86-64": X86_64, "elf64-littleaarch64": AARCH64}
"""By the file format that llvm-objdump prints."""
