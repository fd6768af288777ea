"""Removal of what mail gateways add to a message: subject tags, banners and link redirects."""

import re

MAX_BANNER_LENGTH = 800
MAX_REDIRECTS = 5
MAX_URLS = 100

_TAG_NAME = (
    r"(?:(?:possibl[ey]|probabl[ey]|potential|suspected|likely|maybe|marked as|caution|warning)"
    r"[ :_-]*+)?(?:spam(?:verdacht)?|junk|bulk|phish(?:ing)?|suspicious|ext(?:ern(?:al|[eoa])?)?)"
    r"(?:[ _-](?:e-?mail|mail|sender|message|score|suspected|high|medium|low))?"
)
_SUBJECT_TAG = (
    rf"(?i)(?<!\w)(?:[\[{{(<*] ?){{1,9}}+{_TAG_NAME}(?:[\d ?!:=#+.,/%-]|\([\d./]++\))*+"
    rf"(?:[\]}})>*] ?)++[: ]*+|^{_TAG_NAME} ?: *+"
)
_MAY_BE_TAGGED = re.compile(r"spam|junk|bulk|phish|suspic|ext(?<![a-z]ext)")

_BANNER_START = (
    r"(?is)(?:this|cet?|diese?) (?:e-?mail|message|mail|courriel|nachricht)\b[^.!]{0,50}?"
    r"(?:(?:from|originate[ds]) (?:[a-z]+ ){0,2}(?:outside|external)|an external"
    r"|(?:von|de|d.une?) (?:[\w]+ )?(?:au(?:ß|ss)erhalb|l.extérieur|(?:\w+ )?externe))"
    r"|^\W*+(?:(?:caution|warning)\W++)?external(?: e-?mail| sender| message)? ?[:\]!*.–-]"
    r"|you don.t often get e-?mail from"
)
_MAX_BANNER_OFFSET = 60
_SENTENCE = r"(?s).+?(?:[.!:\]]++(?:\s++|\Z)|(?:\n|\s\s)\s*+(?![a-z])|\Z)"
_WORD = r"[^\W_][\w@'’.-]*(?<![.-])"
# A sentence of a banner is a label or has one of _WARNING_WORDS. Only _BANNER_WORDS are removed
# from it, so a sender cannot hide other text by formatting it as a banner.
_LABEL = r"(?i)\W*(?:caution|warning|attention|notice|(?:security )?alert|achtung|vorsicht)\W*"
_WARNING_WORDS = frozenset(
    """external externally outside not don't never unless caution care careful cautious vigilant
    think why externe externen außerhalb ausserhalb nicht keine l'extérieur pas aucun""".split()
)
_BANNER_WORDS = _WARNING_WORDS | frozenset(
    """a address alert an and any are attachment attachments attention be been before business by
    came can click clicking comes company contain content contents corporate do doing e-mail email
    emails especially exercise expected expecting extra files follow from get has have identity if
    important in information is it its know known learn legitimacy legitimate link links mail may
    message network notice of often on open opening or organisation organization originated
    originates our phishing please proceed provide received recognise recognize reply replying
    report respond responding safe security sender sender's senders sensitive sent so someone source
    sure suspicious system take that the these this to trust trusted unexpected university unknown
    untrusted use verified verify warning was were when with you your
    absender achtung anhänge auf auch das dass dem den denn der des die diese einem es ihrer inhalt
    ist kennen klicken kommt nachricht oder sei sicher sie stammt und unternehmens von vorsicht wenn
    wissen öffnen
    aucune ce cet cliquez connaissez contenu courriel d'un de est et expéditeur jointes l'expéditeur
    l'organisation le les lien liens moins n'ouvrez ne ou pièces provient que si sur sûr votre vous
    à""".split()
)

_URL = re.compile(r"""http(?:s?://)[^\0- <>"\xa0]*[^\0- <>"\xa0'.,;:!?)\]]""")
# Only known hosts: any other could put a reputable address in its query and redirect elsewhere.
_REDIRECT = (
    r"(?i)https?://(?:[\w-]++\.)*?(?:"
    r"(?:safelinks\.protection\.(?:outlook\.com|office365\.us)|google\.(?:com?\.)?(?:[a-z]{2}|com)"
    r"(?=/url\?)|facebook\.com(?=/l\.php)|youtube\.com(?=/redirect)|linkprotect\.cudasvc\.com"
    r"|trendmicro\.com|clicktime\.symantec\.com)(?::443)?/[^?#]*+\?(?:[^&#]*+&)*?(?:url|[qua])="
    r"(?P<quoted>https?(?::|%3a)[^&#]++)"
    r"|google\.(?:com?\.)?(?:[a-z]{2}|com)/amp/(?:s/)?(?P<amp>.+)"
    r"|secure-web\.cisco\.com/[^/]++/(?P<cisco>http.+)"
    r"|urldefense\.(?:proofpoint\.)?com/(?:v2/url\?u=(?P<v2>[^&]++)|v3/__(?P<v3>.+?)__;))"
)


def strip_subject_tags(subject: str) -> str:
    """The subject without tags such as `[SPAM]`, which leak the label, and `[EXTERNAL]`."""
    return re.sub(_SUBJECT_TAG, "", subject) if _MAY_BE_TAGGED.search(subject.lower()) else subject


def strip_banner(text: str) -> str:
    """The text without a leading warning that the message came from outside the organisation."""
    stripped = text.lstrip()
    prefix = stripped[: 2 * _MAX_BANNER_OFFSET].lower()
    if not (
        "outside" in prefix
        or "extern" in prefix
        or "often" in prefix
        or "erhalb" in prefix
        or "exté" in prefix
    ):
        return text
    start = re.search(_BANNER_START, " ".join(stripped[:MAX_BANNER_LENGTH].split())[:160])
    if not start or start.start() > _MAX_BANNER_OFFSET:
        return text
    kept_words, end = [], 0
    for sentence in re.finditer(_SENTENCE, stripped[:MAX_BANNER_LENGTH]):
        words = re.findall(_WORD, sentence[0].replace("’", "'"))
        other_words = [word for word in words if word.lower() not in _BANNER_WORDS]
        is_warning = not _WARNING_WORDS.isdisjoint(map(str.lower, words))
        is_warning = is_warning or bool(re.fullmatch(_LABEL, sentence[0]))
        if words and (not is_warning or len(other_words) * 2 >= len(words)):
            break
        kept_words += other_words
        end = sentence.end()
    return " ".join([*kept_words, stripped[end:]])


def _may_redirect(urls: str) -> bool:
    return "=http" in urls or "/amp/" in urls or "/v3/__" in urls or "/secure-web." in urls


def unwrap_link(url: str) -> str:
    """The final target of a link through SafeLinks, Google, Proofpoint or a similar redirector."""
    for _ in range(MAX_REDIRECTS):
        if not _may_redirect(url) or not (redirect := re.match(_REDIRECT, url.strip())):
            break
        from urllib.parse import unquote

        target = redirect[redirect.lastgroup or 0]
        if redirect["v2"]:
            target = target.replace("-", "%").replace("_", "/")
        url = "https://" * bool(redirect["amp"]) + unquote(target)
    return url


def unwrap_links(urls: list[str]) -> list[str]:
    return list(map(unwrap_link, urls)) if _may_redirect(" ".join(urls)) else urls


def unwrap_urls(text: str) -> tuple[str, tuple[tuple[str, str], ...]]:
    """The text with its URLs unwrapped, and those URLs as anchors without text."""
    if "/" not in text or not (urls := _URL.findall(text)):
        return text, ()
    if _may_redirect(" ".join(urls)):
        text = _URL.sub(lambda url: unwrap_link(url[0]), text, count=MAX_URLS)
        urls = _URL.findall(text)
    return text, tuple([(url, "") for url in urls[:MAX_URLS]])
