"""llvm-objdump listings, control-flow graphs, and the instructions inside loops."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from .instructions import ARCHITECTURES, METRICS, Architecture
from .limits import PLACEHOLDER, Counts
from .process import GateError, run_command

FILE_FORMAT = re.compile(r".*:\tfile format (\S+)$")
SYMBOL = re.compile(r"[0-9a-f]+ <(.*?)(?: \(\.llvm\.\d+\))?>:$")
# The operands end at a symbolic address or a comment.
INSTRUCTION = re.compile(r" *([0-9a-f]+): *\t(.*?)(?:\s+(?:<|# |//).*)?$")
RELOCATION = re.compile(r"\t+[0-9a-f]+: +R_\w+\t(.*)")
BRANCH_TARGET = re.compile(r" 0x([0-9a-f]+)$")
# No trap follows a call to these, so the next instruction belongs to an unrelated block.
DIVERGING_FUNCTION = re.compile(
    r"core::panicking::|core::.*(?:_fail|_failed|::panic_\w+)\b|_Unwind_Resume|std::process::abort"
    r"|alloc::.*::(?:handle_error|handle_alloc_error|capacity_overflow)\b"
)


@dataclass
class Instruction:
    address: int
    text: str
    relocation: str = ""


@dataclass
class Function:
    """A function has several names if the compiler merged identical ones."""

    architecture: Architecture
    names: list[str] = field(default_factory=list)
    body: list[Instruction] = field(default_factory=list)


def disassemble_file(objdump: Path, path: Path) -> list[Function]:
    """Returns the functions of an executable, an object file or an rlib."""
    options = "--disassemble --reloc --demangle --show-all-symbols --no-show-raw-insn"
    return parse_listing(run_command(objdump, *options.split(), "--x86-asm-syntax=intel", path))


def parse_listing(listing: str) -> list[Function]:
    """Parses the output of the command in `disassemble_file`."""
    functions: list[Function] = []
    file_format = ""
    for line in listing.splitlines():
        if match := INSTRUCTION.match(line):
            functions[-1].body.append(Instruction(int(match[1], 16), " ".join(match[2].split())))
        elif match := RELOCATION.match(line):
            functions[-1].body[-1].relocation = match[1]
        elif match := SYMBOL.match(line):
            if file_format not in ARCHITECTURES:
                expected = " or ".join(ARCHITECTURES)
                raise GateError(f"unsupported file format {file_format!r}, expected {expected}")
            if match[1].startswith(("$", ".L")) and functions:
                continue  # Mapping symbols and local labels do not start a function.
            if not functions or functions[-1].body:
                functions.append(Function(ARCHITECTURES[file_format]))
            functions[-1].names.append(match[1])
        elif match := FILE_FORMAT.match(line):
            file_format = match[1]
    return functions


def find_prefetch_addresses(functions: Iterable[Function]) -> set[int]:
    """Returns the address of each prefetch instruction."""
    return {
        instruction.address
        for function in functions
        for instruction in function.body
        if re.match(function.architecture.classes["prefetches"], instruction.text)
    }


def build_control_flow_graph(function: Function) -> list[list[int]]:
    """Returns the indexes of the successors of each instruction."""
    architecture, body = function.architecture, function.body
    indexes = {instruction.address: index for index, instruction in enumerate(body)}
    successors: list[list[int]] = [[] for _ in body]
    indirect_branches = []
    for index, instruction in enumerate(body):
        text, relocation = instruction.text, instruction.relocation
        # A branch with a relocation is a tail call, and its printed target is a placeholder.
        if re.match(architecture.branch, text) and not relocation:
            if not (target := BRANCH_TARGET.search(text)):
                indirect_branches.append(index)
            elif (address := int(target[1], 16)) in indexes:
                successors[index].append(indexes[address])
        is_call = re.match(architecture.classes["calls"], text)
        diverges = is_call and DIVERGING_FUNCTION.match(relocation)
        falls_through = not diverges and not re.match(architecture.no_fallthrough, text)
        if falls_through and index + 1 < len(body):
            successors[index].append(index + 1)

    # The listing has no jump tables. Their targets are the blocks with no other predecessor.
    reached = {0}.union(*successors)
    for index in indirect_branches:
        successors[index] = [other for other in range(len(body)) if other not in reached]
    return successors


def find_nodes_in_cycles(successors: list[list[int]]) -> set[int]:
    """Returns the nodes that node 0 reaches and that are on a cycle, by Kosaraju's algorithm."""
    predecessors: dict[int, list[int]] = {0: []}
    postorder = []
    path = [(0, iter(successors[0]))]
    while path:
        node, remaining = path[-1]
        if (successor := next(remaining, None)) is None:
            postorder.append(path.pop()[0])
            continue
        if successor not in predecessors:
            path.append((successor, iter(successors[successor])))
        predecessors.setdefault(successor, []).append(node)

    in_cycles: set[int] = set()
    for root in reversed(postorder):
        component, pending = set(), [root]
        while pending:
            if (node := pending.pop()) in predecessors:
                component.add(node)
                pending += predecessors.pop(node)
        if len(component) > 1 or root in successors[root]:
            in_cycles |= component
    return in_cycles


def count_loop_instructions(function: Function) -> Counter[str]:
    """Counts each instruction that is inside a loop once, by class."""
    architecture, body = function.architecture, function.body
    has_frame_pointer = any(re.match(architecture.frame_setup, line.text) for line in body)
    counts = Counter(dict.fromkeys(METRICS, 0))
    for index in find_nodes_in_cycles(build_control_flow_graph(function)):
        counts.update(architecture.classify_instruction(body[index].text, has_frame_pointer))
    return counts


def count_loops_by_case(functions: list[Function], template: str, regex: str) -> Counts:
    """Sums the functions that match `regex`, by the case name that `template` expands to."""
    # A function that is emitted in several codegen units counts once.
    by_name = {name: function for function in functions for name in function.names}
    cases: dict[str, Counter[str]] = {}
    for name, function in by_name.items():
        if match := re.search(regex, name):
            case = _expand_template(template, match)
            cases.setdefault(case, Counter()).update(count_loop_instructions(function))
    return {case: dict(counts) for case, counts in cases.items()}


def _expand_template(template: str, match: re.Match[str]) -> str:
    return PLACEHOLDER.sub(lambda placeholder: match[placeholder[1]] or "", template)
