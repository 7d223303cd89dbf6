import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memd.hosts.json_text import laid_out_like

LAYOUTS = [
    '{\n    "z": 1.50,\n\n    "list": ["a", "b"],\n    "é": {\n        "k" : "\\u00e9"\n    }\n}\n',
    '\ufeff{\r\n\t"z": 1,\r\n\t"list": [\r\n\t\t"a"\r\n\t]\r\n}',
    '{"z":1,"list":["a"]}',
]


def parsed(text):
    return json.loads(text.removeprefix("\ufeff"))


@pytest.mark.parametrize("original", LAYOUTS)
def test_adding_and_taking_out_again_gives_the_same_bytes(original):
    value = parsed(original)
    more = dict(sorted((value | {"added": {"on": [True]}, "list": [*value["list"], "c"]}).items()))
    changed = laid_out_like(original, more)
    assert parsed(changed) == more and list(parsed(changed)) == [*value, "added"]
    assert laid_out_like(changed, value) == original


def test_what_is_new_is_indented_like_its_neighbours():
    changed = laid_out_like('{\r\n\t"a": [1]\r\n}', {"a": [1, 2], "b": {"c": 3}})
    assert changed == '{\r\n\t"a": [1, 2],\r\n\t"b": {\r\n\t\t"c": 3\r\n\t}\r\n}'
    assert laid_out_like("{}\n", {"a": 1}) == laid_out_like("", {"a": 1}) == '{\n  "a": 1\n}\n'


values = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | st.sampled_from(["a", ",", '"}']),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab:"), inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(values, values, st.sampled_from([None, 0, 2, "\t"]))
def test_the_text_always_holds_the_new_value(old, new, indent):
    written = json.loads(laid_out_like(json.dumps(old, indent=indent), new))
    assert json.dumps(written, sort_keys=True) == json.dumps(new, sort_keys=True)
