"""Reads TVM's CUDA target tags from its C++ or Python tag file, without running the file."""

import ast
import re
from collections import ChainMap
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from etl import limits
from etl.clblast.names import sm_architecture
from etl.errors import InputError, LimitError
from etl.readers.cpp_source import without_comments
from etl.readers.device_names import too_long
from etl.readers.text import line_at, refuse_conflicts
from etl.wording import excerpt

# Where TVM keeps its tags in a checkout or a wheel, from the newest versions to the oldest.
TAG_FILES = ("tvm/backend/cuda/target_tags.py", "tvm/target/tag_registry/cuda.py", "src/target/tag.cc")

_MOVED = (
    "holds no CUDA tags. From TVM 0.24 on they are not in tag.cc but in Python: python/tvm/backend/cuda/"
    "target_tags.py, or at first python/tvm/target/tag_registry/cuda.py"
)
_SETTINGS = (
    "kind",
    "arch",
    "max_threads_per_block",
    "max_shared_memory_per_block",
    "shared_memory_per_block",
    "registers_per_block",
)
_CPP_CALL = re.compile(r'\bTVM_REGISTER_(CUDA|TARGET)_TAG\s*\(\s*"([^"\n]*)"([^;]*)(;?)')
_CPP_ARGUMENTS = re.compile(r'\s*,\s*"(\w+)"\s*,\s*(\d{1,10})\s*,\s*(\d{1,10})\s*\)')
_CPP_SETTING = re.compile(r'"(\w+)"\s*,\s*(?:[\w:]+\s*\(\s*)?(?:"([^"\n]*)"|(\d{1,10})\b)')
_MENTION = re.compile(r'"(nvidia/[^"\n]+)"(?:(?!"nvidia/)[^;]){0,300}?"(sm_\w+)"([^;()]*)')


class Tag(NamedTuple):
    tag: str
    target: str
    architecture: str
    max_threads: int | None
    shared_bytes: int | None
    registers: int | None


def is_tag_file(name: str, text: str) -> bool:
    return (
        f"/{name}".endswith(("/tag.cc", *TAG_FILES))
        or re.search(r"TVM_REGISTER_\w+_TAG|register_(cuda_)?tag\(|TargetTag", text) is not None
    )


def _tag(name: object, settings: Mapping[str, object], file: str, line: int) -> Tag:
    target = settings.get("arch")
    architecture = sm_architecture(target) if isinstance(target, str) else None
    if not isinstance(name, str) or not name.isprintable() or not isinstance(target, str) or not architecture:
        raise InputError(file, f"the tag {excerpt(str(name))} has no plain name, or no architecture like sm_86", line)
    if cause := too_long([name, target]):
        raise InputError(file, cause, line)
    shared = settings.get("max_shared_memory_per_block", settings.get("shared_memory_per_block"))
    numbers: list[int | None] = []
    for value in (settings.get("max_threads_per_block"), shared, settings.get("registers_per_block")):
        if value is not None and not (isinstance(value, int) and 0 <= value <= limits.PARAMETER_VALUE):
            raise InputError(file, f"the limits of the tag {excerpt(name)} are not plain numbers", line)
        numbers.append(value)
    return Tag(name, target, architecture, *numbers)


def _cpp_settings(text: str) -> dict[str, object]:
    """Returns the settings in a tag's definition.

    If a key repeats, as `kind` does for the host, the first value is used. A chained `.with_config` overrides it.
    """
    settings: dict[str, object] = {}
    for part in text.split(".with_config"):
        settings |= {key: int(number) if number else word for key, word, number in reversed(_CPP_SETTING.findall(part))}
    return settings


def _cpp_tags(text: str, file: str) -> Iterator[Tag]:
    code = without_comments(text)
    macro = re.search(r"#define TVM_REGISTER_CUDA_TAG(?:.*\\\n)*.*", code)
    common = {key: value for key, value in _cpp_settings(macro[0] if macro else "").items() if key in _SETTINGS}
    line, position = 1, 0
    for call in _CPP_CALL.finditer(code):
        macro_kind, name, arguments, semicolon = call.groups()
        line, position = line + code.count("\n", position, call.start()), call.start()
        settings = _cpp_settings(arguments)
        if not semicolon or "TVM_REGISTER_" in arguments:
            raise InputError(file, f"the tag {excerpt(name)} is cut off before its semicolon", line)
        if macro_kind == "CUDA":
            if not (given := _CPP_ARGUMENTS.match(arguments)):
                raise InputError(file, f"the tag {excerpt(name)} lacks an architecture and two numbers", line)
            target, shared, registers = given.groups()
            call_settings = {
                "arch": target,
                "max_shared_memory_per_block": int(shared),
                "registers_per_block": int(registers),
            }
            yield _tag(name, common | call_settings | settings, file, line)
        elif settings.get("kind") == "cuda":
            yield _tag(name, settings, file, line)
    if code.count("{") != code.count("}"):
        raise InputError(file, "its braces do not match: is it cut off?", line_at(code, len(code)))


def _value(node: ast.expr | None, names: Mapping[str, object]) -> object:
    """Returns the value of a constant or of a name in `names`. Any other node is returned as is, and rejected later."""
    if isinstance(node, ast.Constant):
        return node.value
    return names.get(node.id, node) if isinstance(node, ast.Name) else node


def _python_settings(scope: ast.AST) -> dict[str, ast.expr]:
    """Returns the tag settings in the outermost dictionary of a function or a call."""
    for node in ast.walk(scope):
        if isinstance(node, ast.Dict):
            pairs = zip((str(_value(key, {})) for key in node.keys), node.values, strict=True)
            return {key: value for key, value in pairs if key in _SETTINGS}
    return {}


class _Helper(NamedTuple):
    """A function defined in the tag file, which may register a tag when it is called."""

    parameters: list[str]
    defaults: dict[str, object]
    settings: dict[str, ast.expr]


def _helper(function: ast.FunctionDef) -> _Helper:
    parameters = [argument.arg for argument in function.args.args]
    # Python's defaults belong to the last parameters.
    defaults = zip(reversed(parameters), reversed(function.args.defaults), strict=False)
    return _Helper(parameters, {name: _value(node, {}) for name, node in defaults}, _python_settings(function))


def _python_tags(text: str, file: str) -> Iterator[Tag]:
    try:
        module = ast.parse(text)
    except SyntaxError as error:
        raise InputError(file, f"is cut off, or not valid Python: {error.msg}", error.lineno) from None
    except (RecursionError, MemoryError):
        raise InputError(file, "is nested too deeply") from None
    helpers = {node.name: _helper(node) for node in module.body if isinstance(node, ast.FunctionDef)}
    statements = [statement for statement in module.body if not isinstance(statement, ast.FunctionDef)]
    calls = [node for statement in statements for node in ast.walk(statement) if isinstance(node, ast.Call)]
    for call in calls:
        called = getattr(call.func, "id", getattr(call.func, "attr", ""))
        given = {keyword.arg or "": _value(keyword.value, {}) for keyword in call.keywords}
        if helper := helpers.get(called):
            positional = {name: _value(node, {}) for name, node in zip(helper.parameters, call.args, strict=False)}
            names = ChainMap(given, positional, helper.defaults)
            name = names.get(next(iter(helper.parameters), ""))
            settings = {key: _value(node, names) for key, node in helper.settings.items()} | given
        elif called == "register_tag":
            name = _value(call.args[0], {}) if call.args else given.get("name")
            settings = {key: _value(node, {}) for key, node in _python_settings(call).items()}
        elif called == "_register_cuda_tag":
            raise InputError(file, "calls _register_cuda_tag without defining it; add the whole file", call.lineno)
        else:
            continue
        if settings.get("kind") == "cuda":
            yield _tag(name, settings, file, call.lineno)


def read_tags(text: str, file: str) -> list[Tag]:
    """Returns the file's CUDA tags. If a tag is registered twice, its last values are used, as in TVM."""
    if len(text) > limits.TAG_FILE_BYTES:
        raise LimitError(file, f"is beyond the limit of {limits.TAG_FILE_BYTES // limits.MB} MB for a tag file")
    if not text.strip():
        raise InputError(file, "is empty")
    refuse_conflicts(text, file)
    is_cpp = "TVM_REGISTER_" in text or "#include" in text or file.endswith(".cc")
    tags = {tag.tag: tag for tag in (_cpp_tags if is_cpp else _python_tags)(text, file)}
    if not tags:
        raise InputError(file, _MOVED)
    return list(tags.values())


def mentioned_tags(fragment: str) -> dict[str, str]:
    """Maps each tag in a fragment of a tag file, such as a patch's hunk, to its target and the numbers after it."""
    code = re.sub(r"(?m)^[ \t]*+(?://|#).*", "", fragment)
    return {tag: " ".join([target, *re.findall(r"\b\d+\b", rest)]) for tag, target, rest in _MENTION.findall(code)}
