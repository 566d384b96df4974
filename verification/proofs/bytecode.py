"""Which of Python's own constructs a traced function may use.

The check reads bytecode, since a function typed at a prompt has no source. An instruction that is not listed
here is refused, so one that a later Python adds makes a proof inconclusive and never wrong.
"""

import dis
import re
import types

_ALLOWED = re.compile(
    r"""
    NOP | RESUME | EXTENDED_ARG | POP_TOP | COPY | SWAP | PUSH_NULL
    | LOAD_(CONST|GLOBAL|DEREF|CLOSURE|ASSERTION_ERROR) | (LOAD|STORE|DELETE)_FAST\w*
    | MAKE_CELL | COPY_FREE_VARS | MAKE_FUNCTION | SET_FUNCTION_ATTRIBUTE
    | BINARY_OP | UNARY_\w+ | COMPARE_OP | CONTAINS_OP | TO_BOOL
    | (BINARY|STORE)_(SUBSCR|SLICE) | DELETE_SUBSCR | UNPACK_(SEQUENCE|EX)
    | BUILD_(TUPLE|LIST|SET|MAP|CONST_KEY_MAP|SLICE|STRING)
    | LIST_(APPEND|EXTEND|TO_TUPLE) | SET_(ADD|UPDATE) | MAP_ADD | DICT_(MERGE|UPDATE)
    | FORMAT_(VALUE|SIMPLE|WITH_SPEC) | CONVERT_VALUE
    | (POP_)?JUMP\w* | GET_ITER | FOR_ITER | END_FOR
    | PRECALL | KW_NAMES | CALL(_KW|_FUNCTION_EX|_INTRINSIC_1)?
    | RETURN_(VALUE|CONST|GENERATOR) | YIELD_VALUE
    | IMPORT_(NAME|FROM) | RAISE_VARARGS | RERAISE | BEFORE_WITH | WITH_EXCEPT_START | POP_EXCEPT
    """,
    re.VERBOSE,
)
_EXPLANATIONS = {
    "PUSH_EXC_INFO": "has a try statement, and symbols do not raise where numbers do. Test with `if` instead",
    "IS_OP": "uses `is` on something other than None",
    "STORE_GLOBAL": "changes a global variable",
    "STORE_DEREF": "changes a nonlocal variable",
    "STORE_ATTR": "changes an attribute",
    "MATCH_CLASS": "matches on a type",
}


def objection(code: types.CodeType) -> str | None:
    """Why the code, or a function that it defines, may act otherwise on symbols than on numbers."""
    instructions = list(dis.get_instructions(code))
    for place, instruction in enumerate(instructions):
        if not _is_allowed(instructions, place, code):
            name = instruction.opname
            return _EXPLANATIONS.get(name, f"uses the instruction {name} {instruction.argrepr}".strip())
    inner = (constant for constant in code.co_consts if isinstance(constant, types.CodeType))
    return next(filter(None, map(objection, inner)), None)


def _is_allowed(instructions: list[dis.Instruction], place: int, code: types.CodeType) -> bool:
    instruction = instructions[place]
    match instruction.opname:
        case "PUSH_EXC_INFO":  # It starts a handler. That of `with np.errstate(...)` catches nothing.
            return instructions[place + 1].opname == "WITH_EXCEPT_START"
        case "IS_OP":
            before = instructions[place - 1]
            return before.opname == "LOAD_CONST" and before.argval is None and not instruction.is_jump_target
        case "STORE_DEREF":
            return instruction.argval in code.co_cellvars
        case "LOAD_ATTR" | "LOAD_METHOD":
            return not instruction.argval.startswith("__")
    return _ALLOWED.fullmatch(instruction.opname) is not None
