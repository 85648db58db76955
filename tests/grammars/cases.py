"""The distinct call formats among the specs, and tools to try them on."""

from rawgate.core.request import Tool
from rawgate.families.library import Library
from rawgate.families.syntax import spellings
from rawgate.grammars.calls import has_grammar
from rawgate.parsing.events import ParsedCall
from rawgate.parsing.parser import Parser
from rawgate.schemas.checker import checker_for

FORMATS = list(
    {
        (spellings(each.call_patterns[0])[0], each.section, each.arguments, each.keys): each
        for each in Library().values()
        if has_grammar(each)
    }.values()
)


def record(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def string(least=0, most=6):
    return {"type": "string", "minLength": least, "maxLength": most}


def integer(low, high):
    return {"type": "integer", "minimum": low, "maximum": high}


FLAG = {"type": "boolean"}
BOUNDED = {
    "nothing": {"type": "object", "properties": {}, "additionalProperties": False},
    "files.read-2": record(text=string(2), n=integer(-120, -17)),
    'é "q" \\ 日': record(**{"naïve key": FLAG, "root": {"enum": ["a<b", "", "日😀", 1.5, None]}}),
    "nested": record(rows={"type": "array", "items": record(s=string()), "minItems": 1, "maxItems": 2}),
    "optional": record(b=FLAG, Z={"type": ["integer", "null"], "minimum": 7, "maximum": 1234}, a=FLAG)
    | {"required": ["Z"]},
    "dated": record(on={"type": "string", "format": "date"}, pair={"prefixItems": [FLAG, {"const": "x"}]}),
}
OPEN = {
    "text": record(a={"type": "string"}, b={"type": "array", "items": {"type": "string", "minLength": 1}}),
    "long": record(a=string(3, 200), n={"type": "number"}, i={"type": "integer", "exclusiveMinimum": 41}),
    "formats": record(**{name: {"type": "string", "format": name} for name in ("time", "date-time", "uuid")}),
    "mixed": record(a={"anyOf": [string(0, 2), integer(500, 600), record(k=FLAG)]}, b={}),
    "all_optional": record(a=FLAG, b=string(0, 0), c={"type": "array", "maxItems": 0}) | {"required": []},
    "either": {"anyOf": [record(a=FLAG), record(b=integer(0, 0))]},
    "map": {"type": "object", "additionalProperties": integer(1, 1)},
    "keys": record(**dict.fromkeys(["a:b", "a=b", "x>y", "<k>", "a,b", "(", "&amp;", "-", "it's"], FLAG)),
}


def reduced(tools):
    return {name: checker_for(schema, formats=True).reduced for name, schema in tools.items()}


def problem(family, tools, text):
    """Why the text is not exactly one valid call, if it is not."""
    parser = Parser(family, [Tool(name=name, parameters=schema) for name, schema in tools.items()], "")
    match parser.feed(text) + parser.close(cut=False):
        case [ParsedCall(name, arguments)] if name in tools:
            return checker_for(tools[name], formats=True).finding(arguments)
        case events:
            return repr(events)
