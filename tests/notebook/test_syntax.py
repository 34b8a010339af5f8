import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from browser_magic.notebook import options
from browser_magic.notebook.syntax import Argument, Option, Syntax, UsageError

FETCH = Syntax(
    "%get",
    [
        Argument("URL", ""),
        options.TAB,
        options.DF,
        options.TIMEOUT,
        options.OUT,
        Option("--max-pages N", "", convert=options.count),
        Option("--params EXPR", "", reads="python"),
        Option("-H --header HEADER", "", repeat=True),
    ],
)
RUN = Syntax("%run", [options.TAB, options.DF, Argument("[CODE]", "", reads="rest")])
PICK = Syntax("%pick", [Argument("CSS", "", reads="words"), options.TAB])


@pytest.mark.parametrize(
    ("syntax", "line", "values"),
    [
        (FETCH, "/a?b={c}&d=$e --df", {"url": "/a?b={c}&d=$e", "df": True}),
        (FETCH, "-t 'My tab' /a  # a comment", {"tab": "My tab", "url": "/a"}),
        (FETCH, r"C:\new\table.js --tab=Bob's", {"url": r"C:\new\table.js", "tab": "Bob's"}),
        (FETCH, '/a -H "A: 1" -H B:2', {"url": "/a", "header": ["A: 1", "B:2"]}),
        (
            FETCH,
            """--params {"q": "a }\\" b", 'n': 1} /a""",
            {"params": {"q": 'a }" b', "n": 1}, "url": "/a"},
        ),
        (FETCH, "/a --timeout 500ms --max-pages 1_000", {"url": "/a", "timeout": 0.5, "max_pages": 1000}),
        (RUN, "-t 0 a  -t  'b' # c", {"tab": "0", "code": "a  -t  'b' # c"}),
        (RUN, "-1", {"code": "-1"}),
        (RUN, "--df -- -x", {"df": True, "code": "-x"}),
        (RUN, "", {}),
        (PICK, "#chart > .bar -t 1", {"css": "#chart > .bar", "tab": "1"}),
    ],
)
def test_lines_parse(syntax, line, values):
    assert syntax.parse(line, eval) == values


@pytest.mark.parametrize(
    ("syntax", "line", "message"),
    [
        (FETCH, "/a --timout 1", "%get has no option --timout. Did you mean --timeout?"),
        (FETCH, "/a -df", "Did you mean --df?"),
        (FETCH, "/a --max_pages 1", "Did you mean --max-pages?"),
        (FETCH, "/a --zzz", "Choose from: -t, --tab, --df"),
        (FETCH, "--df", "%get needs URL"),
        (FETCH, "/a /b", "Unexpected '/b'"),
        (FETCH, "/a -t", "-t needs a value: -t TAB"),
        (FETCH, "/a -t --df", "-t needs a value"),
        (FETCH, "/a -t 1 --tab 2", "--tab is given twice"),
        (FETCH, "/a --df=no", "--df takes no value"),
        (FETCH, "/a --timeout nan", "positive number of seconds"),
        (FETCH, "/a --timeout -1", "positive number of seconds"),
        (FETCH, "/a --max-pages 0", "from 1 up"),
        (FETCH, "/a -o class", "a name that a Python variable can have"),
        (RUN, "rows --df", "Put --df before CODE"),
        (RUN, "-x + 1", "Put -- before CODE"),
    ],
)
def test_a_bad_line_gets_one_line_with_the_next_step(syntax, line, message):
    with pytest.raises(UsageError) as caught:
        syntax.parse(line, eval)
    assert message in str(caught.value)
    assert "\n" not in str(caught.value)


@seed(0)
@given(st.lists(st.sampled_from([*FETCH.options, *" \t'\"\\{}[]#=-a1", "--", "\u2028"])).map("".join))
def test_any_line_parses_or_is_refused_cleanly(line):
    try:
        values = FETCH.parse(line, str)
    except UsageError:
        return
    assert values["url"] in line
