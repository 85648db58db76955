"""Valid schemas that trouble grammar compilers, each with a value that fits and one that its reduced form refuses."""

from grammars.cases import FLAG, integer, record, string


def optional(**properties):
    return {"type": "object", "properties": properties}


def nested(levels, wrap, inner):
    for _ in range(levels):
        inner = wrap(inner)
    return inner


def array(items, **more):
    return {"type": "array", "items": items} | more


TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
WORD = {"enum": ["x"]}
TREE = optional(v=FLAG, kids=array({"$ref": "#"}))
NAMES = ["root", "space", "-", "a b", "a_b", "é", "è", "日本", "*", "string", "char", "value", "item", "#", "<[1]>"]
SECTION = optional(**{f"a_rather_long_setting_{index}": string(1, index + 1) for index in range(12)})

AWKWARD = {
    "root enum": ({"enum": ["a", "b"]}, "b", "c"),
    "const": (record(a={"const": 7}), {"a": 7}, {"a": 8}),
    "reference": (record(a={"$ref": "#/$defs/f"}) | {"$defs": {"f": FLAG}}, {"a": True}, {"a": 1}),
    "allOf": ({"allOf": [record(a=integer(1, 50)), record(a=integer(5, 99))]}, {"a": 5}, {"a": 2}),
    "oneOf": ({"oneOf": [record(a=FLAG), record(b=FLAG)]}, {"b": True}, {"c": True}),
    "required in anyOf": (optional(a=FLAG, b=FLAG) | {"anyOf": [{"required": ["a"]}]}, {"a": True}, 5),
    "nullable": (record(a={"type": "boolean", "nullable": True}), {"a": None}, {"a": 1}),
    "no type": (record(a={"description": "d"}, b=True), {"a": [1], "b": "x"}, {"c": 1}),
    "flaws": (record(a={"type": "dict"}, b={"$ref": "#/none"}), {"a": 1, "b": 2}, {"c": 1}),
    "patterns": (array({"type": "string", "pattern": r"(?:a|b)(?=\d)\d"}), ["a1"], [1]),
    "long maxLength": (array(string(0, 5000)), ["a"], [1]),
    "lengths": (array(string(2, 3)), ["abc"], ["abcdef"]),
    "empty enum": (optional(a={"enum": []}, b=FLAG), {"b": True}, {"b": 1}),
    "odd enum": (array({"enum": ["é😀", "", "<&>]-", -1.5, 1e-7, None, True]}), ["", -1.5, "<&>]-"], ["z"]),
    "unsafe enum": (array({"enum": ['a"b', "c\\", "\n\0", [1], 2**70]}), ['a"b', [1]], [True]),
    "wide enum": (array({"enum": [f"v{index}" for index in range(500)]}), ["v499"], ["w"]),
    "date": (array({"type": "string", "format": "date"}, maxItems=1), ["2024-02-29"], ["soon"]),
    "time": ({"type": "string", "format": "time"}, "10:20:30Z", "10 am"),
    "uuid": ({"type": "string", "format": "uuid"}, "123e4567-e89b-12d3-a456-426614174000", "12"),
    "odd keys": (optional(**dict.fromkeys(NAMES, WORD)), {"root": "x", "space": "x", "é": "x"}, {"space": 1}),
    "unsafe keys": (record(**{'a"b': FLAG, "c\\": FLAG, "": FLAG}), {'a"b': True, "c\\": True, "": True}, [1]),
    "key like a rule": (
        record(date_time=WORD, at={"type": "string", "format": "date-time"}),
        {"date_time": "x", "at": "2024-01-02T10:20:30Z"},
        {"date_time": "x", "at": "x"},
    ),
    "recursion": (TREE, {"kids": [{"v": True}]}, {"kids": [{"v": 1}]}),
    "branching recursion": (optional(**{key: {"$ref": "#"} for key in "abcdefghijklmn"}), {"n": {}}, {"n": 1}),
    "wide": (optional(**{f"key_{index}": integer(0, index) for index in range(100)}), {"key_9": 9}, {"key_1": 9}),
    "large": (optional(**{f"section_of_settings_{index}": SECTION for index in range(12)}), {}, {"z": 1}),
    "deep": (nested(30, lambda inner: optional(**{"k" * 150: inner, "a": FLAG}), FLAG), {"a": True}, {"a": 1}),
    "nested repeats": (nested(4, lambda inner: array(inner, maxItems=200), string(0, 200)), [[[["a"]]]], [[1]]),
    "nested unions": (
        nested(7, lambda inner: {"anyOf": [array(inner), array(inner, maxItems=9), FLAG]}, FLAG),
        [[[True]]],
        [[[1]]],
    ),
    "no arguments": (optional(), {}, {"a": 1}),
    "free object": (record(a=optional()), {"a": {"b": 1}}, {"a": 1}),
    "item counts": (array(WHOLE, minItems=2, maxItems=3), [1, 2], [1, 2, 3, 4]),
    "no items": (record(a=array(False), b=string(0, 0)), {"a": [], "b": ""}, {"a": [1], "b": ""}),
    "tuple": ({"prefixItems": [WHOLE, FLAG], "items": False}, [1, True], [1, 2]),
    "open tuple": ({"prefixItems": [WHOLE], "items": FLAG}, [1, True, False], [1, "a"]),
    "map": ({"type": "object", "additionalProperties": FLAG}, {"k": True}, {"k": 1}),
    "patterned map": (
        {"type": "object", "patternProperties": {"^n": WHOLE}, "additionalProperties": FLAG},
        {"n": 1},
        [1],
    ),
    "negative range": (array(integer(-120, -17)), [-120, -17], [-16]),
    "lone minimum": (array(WHOLE | {"minimum": 100}), [100, 1700000000000], [15]),
    "lone maximum": (array(WHOLE | {"exclusiveMaximum": -104}), [-105, -1000], [-15]),
    "small lone bounds": (
        {"prefixItems": [WHOLE | {"minimum": -25}, WHOLE | {"maximum": 120}, WHOLE | {"minimum": 1}]},
        [-25, -300, 10],
        [-26, 121, 0],
    ),
    "64 bits": (array(integer(1, 2**63 - 1)), [5000000000], [0]),
    "left to the validator": (
        array({"type": "number", "minimum": 0.5, "multipleOf": 0.5, "not": {"const": 2}}, uniqueItems=True),
        [1.5],
        ["a"],
    ),
}
