"""Generated cells must do what V8 does with the same text."""

import contextlib

from hypothesis import given
from hypothesis import strategies as st

import browser_magic as bm
from browser_magic.script import compile_script
from tests.support.seeded import seeded

GAPS = st.sampled_from(["", " ", "\n", " /* é */ ", " // 🙂\n", "\r\n"])
ENDS = st.sampled_from([";", "\n", ";\n", " // end\n", " /* end */;"])


def filled(template, **parts):
    return st.fixed_dictionaries(parts).map(lambda chosen: template.format(**chosen))


def either(templates, **parts):
    return st.sampled_from(templates).flatmap(
        lambda template: filled(
            template, **{name: part for name, part in parts.items() if f"{{{name}}}" in template}
        )
    )


EXPRESSIONS = st.recursive(
    st.sampled_from(["1", "'é'", "a", "b", "note(7)", "typeof later", "Math.PI", "undefined"]),
    lambda inner: either(
        [
            *(
                "note({_}{x})",
                "note?.({x})",
                "note`t${{{x}}}`",
                "await {x}",
                "await({x})",
                "await{_}[{x}][0]",
            ),
            *("({x}, {y})", "{x} +{_}{y}", "[{x}]", "({{k: {x}}}).k", "({x} ? {y} : 0)", "(a = {x})"),
            *(
                "await (async () => {x})()",
                "await (async function () {{ return ({x}) }})()",
                "new Array({x}, 1)",
            ),
        ],
        x=inner,
        y=inner,
        _=GAPS,
    ),
    max_leaves=4,
)
STATEMENTS = st.recursive(
    either(
        [
            "{x}{end}",
            "var a ={_}{x}{end}",
            "var b, c = {x}{end}",
            "var [b]{_}= [{x}], {{k: c = 1}} = {{}}{end}",
        ],
        x=EXPRESSIONS,
        _=GAPS,
        end=ENDS,
    ),
    lambda inner: either(
        [
            *("if ({x}) {s}", "if ({x}) {{{s}}}{_}else {t}", "try {{{s}}} catch {{{t}}}", "outer: {{{s}}}"),
            *(
                "for (var i = 0; i < 2; i++) {{{s}}}",
                "for (var b of [1]) {s}",
                "for await (const e of [1]) {s}",
            ),
            *("switch (1) {{ case 1: {s} default: {t} }}", "do {s} while (0);"),
        ],
        x=EXPRESSIONS,
        s=inner,
        t=inner,
        _=GAPS,
    ),
    max_leaves=3,
)
DECLARATIONS = either(
    [
        "const later ={_}{x}{end}",
        "let later{_}, other = {x}{end}",
        "function{_} later() {{}}{_}",
        "class later {{}}{_}",
    ],
    x=st.sampled_from(["1", "note(2)", "await 3"]),
    _=GAPS,
    end=ENDS,
)
CELLS = filled(
    "var a = 0, b = 0, c = 0;{first}{rest}\n;[String([a, b, c, later?.name]), notes.join()]",
    first=DECLARATIONS,
    rest=st.lists(STATEMENTS, min_size=1, max_size=3).map("".join),
)
FRESH = "window.notes = []; window.note = x => (notes.push(String(x)), x);"


def outcome(tab, code, **inputs):
    tab.eval(FRESH)
    try:
        return tab.eval(code, inputs, timeout=30)
    except bm.ScriptError as error:
        return error.name


@seeded(120)
@given(CELLS)
def test_a_cell_does_what_the_same_text_does_in_a_function(tab, cell):
    body, _, result = cell.rpartition(";")
    reference = outcome(tab, "new (async () => {}).constructor(text)()", text=f"{body};return {result}")
    assert outcome(tab, cell) == reference


PIECES = "{ } ( ) [ ] ; , . ... ` ${ ' / /* */ // \n => = : ? a 1 é await async function class var let const for of in if else try catch switch case typeof import send messages magic.reply new yield * # @ < using"  # noqa: E501


@seeded(1500)
@given(st.lists(st.sampled_from(PIECES.split(" ")), max_size=12).map(" ".join) | st.text(), st.booleans())
def test_any_text_compiles_or_is_a_script_error_and_keeps_its_lines(text, bridge):
    with contextlib.suppress(bm.ScriptError):
        script = compile_script(text, bridge=bridge)
        lines = {text.count("\n"), text.rstrip().count("\n")}
        assert script.error_line or script.body.count("\n") in lines
