import runpy
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamfilter.mail.document import normalize_message, read_document

WHITE = "<p style='color:#fff'>otter</p>"
X = "<div class=x>otter</div>"

SHOWN = [
    "<div style='display:none;display:block'>otter</div>",
    "<div style='display:none;displ\\61y:block'>otter</div>",
    "<div style='display:none;all:unset'>otter</div>",
    "<div style='display:block!important;display:none'>otter</div>",
    "<div style='display:none!very'>otter</div>",
    "<div style='display:no ne'>otter</div>",
    "<div style='display:\xa0none'>otter</div>",
    "<div style='display:nonesuch'>otter</div>",
    "<div style='/*;display:none;*/'>otter</div>",
    "<div style='font-family:\";display:none;\"'>otter</div>",
    "<div style='x:f((a);display:none;)'>otter</div>",
    "<div style='background:url(a;display:none;)'>otter</div>",
    "<div style='display:none;" + "a:b;" * 2000 + "display:block'>otter</div>",
    "<div hidden style='display:flex'>otter</div>",
    "<style>div{display:block}</style><div hidden>otter</div>",
    "<style>.x{display:none}</style><div class=x style='display:block'>otter</div>",
    "<style>.x{display:block!important}</style><p class=x style='display:none'>otter</p>",
    "<style>.x{display:none}.x{display:block}</style>" + X,
    "<style>div.x{display:block}.x{display:none}</style>" + X,
    "<style>.x{display:none}.x:not(p){display:block}</style>" + X,
    "<style>.x{display:none;&{display:block}}</style>" + X,
    "<style>.x{display:none}@media(max-width:500px){.x{display:block}}</style>" + X,
    "<style>@media(max-width:500px){.x{display:none}}</style>" + X,
    "<style>@media print{.x{display:none}}</style>" + X,
    "<style media=print>}.x{display:none}</style>" + X,
    "<style type=text/other>.x{display:none}</style>" + X,
    "<style>/*.x{display:none}*/</style>" + X,
    "<style>.x,.1{display:none}</style>" + X,
    "<style>.x:hover,.x::after{display:none}</style>" + X,
    "<style>a{b:c};.x{display:none}</style>" + X,
    "<style>.y .x{display:none}</style>" + X,
    "<!doctype html><style>.X{display:none}</style>" + X,
    "<style>@media(min-width:9px){.m\\:b{display:block!important}}</style>"
    "<p class=m:b style='display:none'>otter</p>",
    "<p style='opacity:0.9;font-size:0.9em;background-color:white'>otter</p>",
    "<p style='opacity:0px'>otter</p>",
    "<div style='visibility:hidden'><p style='visibility:visible'>otter</p></div>",
    "<div style='font-size:0'><p style='font-size:14px'>otter</p></div>",
    "<div style='font-size:0;font:14px serif'>otter</div>",
    "<div style='font-size:0'><font size=3>otter</font></div>",
    "<div style='font-size:0'><table><tr><td>otter</table></div>",
    "<div style='font-size:0'><button>otter</button></div>",
    "<style>p{font-size:14px}</style><div style='font-size:0'><p>otter</p></div>",
    "<style>body{background:#123}</style>" + WHITE,
    "<style>@media(min-width:9px){p{background:navy}}</style>" + WHITE,
    "<style>p{color:red!important}</style>" + WHITE,
    "<body bgcolor=black><div bgcolor=white>" + WHITE,
    "<div style='background:linear-gradient(red,blue);background-color:#fff'>" + WHITE,
    "<table><tr><td background=hero.png bgcolor=white>" + WHITE,
    "<p style='color:#fff;text-shadow:0 0 2px #000'>otter</p>",
    "<p style='color:#fff'><a href=#>otter</a></p>",
    "<p style='color:#fff'><b style='background:#000'>otter</b></p>",
    "<p style='color:#fff000'>otter</p>",
    "<button style='color:#fff'>otter</button>",
    "<b style='display:contents;opacity:0'>otter</b>",
    "<p color=white>otter</p>",
    "<font color=white style='color:#000'>otter</font>",
    "<div style='height:0'>otter</div>",
    "<div style='height:0;overflow:hidden;padding-bottom:50%'>otter</div>",
    "<div style='max-height:0;overflow:hidden;min-height:2em'>otter</div>",
    "<span style='height:0;overflow:hidden'>otter</span>",
    "<table><tr><td style='height:0;overflow:hidden'>otter</table>",
    "<div style='left:-9999px'>otter</div>",
    "<div style='position:absolute;left:-9999px;margin-left:9999px'>otter</div>",
    "<div style='text-indent:-9999px'>first<br>otter</div>",
    "<span style='text-indent:-9999px'>otter</span>",
    "<b hidden><p>a</b>otter</p>",
    "<noscript>otter</noscript>",
    "sea<font color=white>x</font>otter",
    "ot<div hidden>x</div>ter",
]
# What a still picture in Chromium does not have as text.
SHOWN_ELSEWHERE = [
    "<img src=offer.png alt=otter>",
    "<input type=submit value=otter>",
    "<style>p:after{content:'otter'}</style><p>",
    "<!--[if gte mso 9]><p>otter</p><![endif]-->",
    "<!--[if mso]><style>.x{display:block!important}</style><![endif]--><p class=x hidden>otter",
    "<style>.x{display:none}u+.body .x{display:block}</style>" + X,
    "<style>.x{display:none}:checked~.x{display:block}</style>" + X,
    "<p style='opacity:0;animation:appear 1s forwards'>otter</p>",
    "<div style='height:0;overflow:hidden'><p style='position:fixed'>otter</p></div>",
    "<meta name=color-scheme content=dark>" + WHITE,
    "<body style='display:none'>otter",
]
HIDDEN = [
    "<div style='DISPLAY : none'><p style='display:block'>otter</p></div>",
    "<div style='display:block;display:/**/none'>otter</div>",
    "<div style='display:none ! important;display:block'>otter</div>",
    "<div style='font-family:\"A;B\";display:none'>otter</div>",
    "<div hidden>otter</div>",
    "<style>.x { display: none }</style>" + X,
    "<style><!-- /* a } note */ .x{display:none} --></style>" + X,
    "<style>@import 'a.css';@media print{p{color:red}}.x{display:none}</style>" + X,
    "<style>.w, .x, a:hover{display:none}</style>" + X,
    "<style>.x{display:none}div{display:block}</style>" + X,
    "<style>.x{display:block}.x{display:none}</style>" + X,
    "<style>body>div.x{visibility:hidden}</style>" + X,
    "<style>.x{font-size:0}div{font-size:14px}</style>" + X,
    "<style>.x{color:white}</style>" + X,
    "<style>#y{display:none!important}</style><p id=y style='display:block'>otter</p>",
    "<style>p{display:block}</style><p style='display:none'>otter</p>",
    "<span style='font-size:0px'><b>otter</b><i style='font-size:9px'></i></span>",
    "<span style='font-size:0'>otter<div hidden>x</div></span>",
    "<span style='font:0/0 a'>otter</span>",
    "<p style='opacity:0'>otter</p>",
    "<p style='color:transparent'>otter</p>",
    "<p class=any style='color:rgb(255, 255, 255)'>otter</p>",
    "<font color=white>otter</font>",
    "<div style='background:#eee'><div style='background:white'>" + WHITE + "</div></div>",
    "<div style='max-height:0;overflow:hidden;padding:0'>otter</div>",
    "<div style='position:absolute;left:-9999px'>otter</div>",
    "<div style='text-indent:-9999px'>otter</div>",
]


def parse(source, content_type="text/html"):
    return read_document(*normalize_message(f"Content-Type: {content_type}\n\n{source}".encode()))


def truncate_id(source):
    return source[:100]


def test_html_gives_what_a_reader_sees():
    page = parse(
        "<title>tab</title><style>p{x:y}</style><script>var a</script><p>V<b>ia</b><!-- x -->gra "
        '&amp; caf&eacute;</p><div>now</div><a href="http://shop.example/buy">here</a>'
        "<template>unused</template><img width=1 alt=counter>"
    )
    assert page.text.split() == ["Viagra", "&", "café", "now", "here"]
    assert page.links.split() == ["http://shop.example/buy"]


@pytest.mark.parametrize("source", SHOWN + SHOWN_ELSEWHERE, ids=truncate_id)
def test_text_that_a_client_may_show_is_read(source):
    assert "otter" in parse(source).text.split()


@pytest.mark.parametrize("source", HIDDEN, ids=truncate_id)
def test_hidden_text_is_left_out_and_noted(source):
    page = parse(f"<h1>buy</h1>{source}")
    assert page.text.split() == ["buy"]
    assert "hidden" in page.parts


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_chromium_agrees():
    chromium = runpy.run_path(Path(__file__).parents[2] / "scripts" / "chromium.py")
    pages = SHOWN + HIDDEN
    texts = zip(pages, chromium["render_visible_texts"](pages), strict=True)
    assert [page for page, shown in texts if "otter" in " ".join(shown).split()] == SHOWN


def test_hidden_links_are_left_out():
    assert parse("<p hidden><a href=//trusted.example></a></p><a href=//shop>").links == "//shop"


@pytest.mark.parametrize(
    "before",
    [
        f"<img src='data:image/png;base64,{'QUJD' * 600_000}'>",
        f"<style>p{{background:url(data:image/png;base64,{'QUJD' * 600_000})}}</style>",
        f"<title>{'a <p> b ' * 50_000}</title>",
        f"<!--{'a > b ' * 50_000}-->",
        f"<a title='<!--{'a' * 200_000}'></a>",
        f"<div hidden>{'<i></i>' * 5000}</div>",
        f"<div hidden>{' ' * 200_000}</div>",
        "<b></b>" * 20_000,
        " " * 100_000,
        f"<style>{'p{} ' * 99_000}</style>",
    ],
    ids=lambda before: f"{before[:12]}{len(before)}",
)
def test_bulk_does_not_push_the_text_out(before):
    assert parse(f"{before}<p>cheap<br>pi<b>ll</b>s &amp;").text.split() == ["cheap", "pills", "&"]


@pytest.mark.parametrize(
    "filler", ["pad " * 60_000, "<div>pad pad</div>" * 9000, "<b>pad</b> " * 30_000], ids=len
)
@pytest.mark.parametrize("hiding", ["display:none", "font-size:0"])
def test_text_after_a_hidden_element_that_crosses_a_limit_is_the_first_reading(hiding, filler):
    page = parse(f"<div><div style={hiding}>pad<div>{filler}</div></div>cheap pills</div>")
    assert page.text.split() == ["cheap", "pills"]
    assert "pad" in page.second.text


def test_hidden_text_stays_out_beside_a_large_image():
    image = f"<img src='data:image/png;base64,{'QUJD' * 100_000}'>"
    assert parse(f"{image}<p hidden>otter</p>buy").text.split() == ["buy"]


def test_a_rule_past_the_limits_can_reveal():
    source = f"<p hidden>otter</p>{'<i></i>' * 5000}<style>p{{display:block}}</style>"
    assert parse(source).text.split() == ["otter"]


@pytest.mark.parametrize("content_type", ["text/plain", ""])
@pytest.mark.parametrize("text", ["<p> and <title> need an otter", "<head><title>otter</title>"])
def test_plain_text_that_mentions_a_title_loses_nothing(text, content_type):
    assert "otter" in parse(text, content_type).text


CSS = [
    *"{}();:,.*&@>[]\\\"'/ \0é",
    "p",
    "@media",
    "display:none",
    "color:#fff",
    "!important",
    "url(",
]


@given(st.lists(st.sampled_from(CSS), max_size=12).map("".join))
def test_no_style_touches_an_element_that_shows_itself(css):
    shows_itself = "<h1 style='display:block!important;color:red!important'>buy</h1>"
    source = f"{shows_itself}<style>p{css}</style><p style='{css}'>x"
    assert "buy" in parse(source).text
