"""Offline classification of host names: who owns one, and what kind of service it is."""

import re
from functools import lru_cache
from typing import NamedTuple

import pslr

from spamfilter.mail.addresses import get_registered_domain, normalize_domain


def _parse_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# Each group is one owner's much-forged brand names. After the colon come its other domain labels.
_BRAND_GROUPS = """
    adobe:adobesign,echosign aeon airbnb aliexpress,alibaba amazon,primevideo:aws,amazonses,audible
    americanexpress,amex:aexp apple,icloud,itunes bankofamerica:bofa barclays binance bradesco
    capitalone chase:jpmorgan citibank:citi coinbase comdirect commerzbank correios correos costco
    dhl,deutschepost deutschebank:db disney:disneyplus dkb docusign dpd dropbox:dropboxmail ebay
    elster evri,hermes:myhermes facebook,instagram,whatsapp,meta:facebookmail,metamail fedex
    geeksquad:bestbuy gls:gls-group google,gmail:youtube hmrc hsbc ing ionos irs itau klarna
    laposte,colissimo,chronopost ledger lidl linkedin lowes mastercard mcafee metamask
    microsoft,onedrive,sharepoint,outlook:microsoftonline,sharepointonline,office,office365,azure
    netflix norton:nortonlifelock paypal postbank postnl rakuten royalmail santander sparkasse
    spotify strato targobank telekom trezor trustwallet ups usaa usps visa vodafone
    volksbank,raiffeisenbank:vr walmart wellsfargo:wf wetransfer xfinity:comcast cpanel roundcube
"""
BRAND_OWNERS = {
    name: owner
    for group in _BRAND_GROUPS.split()
    for owner in [frozenset(group.replace(":", ",").split(","))]
    for name in group.partition(":")[0].split(",")
}
"""For each brand name, the domain labels of its owner."""
_BRAND_LABELS = frozenset().union(*BRAND_OWNERS.values())
_MIN_EMBEDDED_BRAND_LENGTH = 6
_LOOK_ALIKES = str.maketrans("01i35аеорсхуіѕ", "ollesaeopcxyls")

# These have many country domains, so they are listed by label.
_FREE_MAIL_LABELS = _parse_set(
    "gmail googlemail yahoo ymail rocketmail hotmail outlook live msn aol gmx yandex protonmail"
)
_FREE_MAIL = _parse_set("""
    icloud.com me.com mac.com proton.me pm.me tuta.com tutanota.com fastmail.com zohomail.com
    mail.com email.com usa.com web.de t-online.de freenet.de posteo.de mailbox.org bluewin.ch
    orange.fr wanadoo.fr free.fr sfr.fr laposte.net libero.it virgilio.it seznam.cz wp.pl o2.pl
    onet.pl ziggo.nl telenet.be btinternet.com mail.ru bk.ru ukr.net qq.com 163.com 126.com
    naver.com daum.net rediffmail.com uol.com.br bol.com.br comcast.net att.net verizon.net
    sbcglobal.net cox.net earthlink.net bigpond.com
""")
_SERVICES = {
    "a link shortener": """
        bit.ly tinyurl.com t.co t.ly is.gd v.gd ow.ly cutt.ly rb.gy rebrand.ly shorturl.at s.id
        tiny.cc goo.gl buff.ly lnkd.in clck.ru u.to qrco.de bit.do shorturl.ac short.gy linktr.ee
        ln.run urlz.fr did.li surl.li n9.cl me-qr.com
    """,
    # Beside the hosts under a private public suffix.
    "free or cloud hosting": """
        googleapis.com amazonaws.com windows.net backblazeb2.com digitaloceanspaces.com ipfs.io
        linodeobjects.com aliyuncs.com myqcloud.com dweb.link weebly.com glitch.me mybluehost.me
        onmicrosoft.com 000webhostapp.com godaddysites.com telegra.ph
    """,
    "a mailing service": """
        list-manage.com mailchi.mp mandrillapp.com sendgrid.net rs6.net constantcontact.com
        klclick.com klclick1.com klclick2.com klclick3.com kmail-lists.com awstrack.me exct.net
        hubspotlinks.com mjt.lu sendibt2.com sendibt3.com sendibm1.com sendibm3.com mlsend.com
        createsend.com createsend1.com cmail19.com cmail20.com substack.com beehiiv.com pstmrk.it
        convertkit-mail.com convertkit-mail2.com kit-mail3.com aweber.com mailgun.org e2ma.net
        sparkpostmail.com customeriomail.com govdelivery.com acemlna.com crsend.com
    """,
    "a social network or app store": """
        facebook.com instagram.com twitter.com x.com linkedin.com youtube.com youtu.be tiktok.com
        pinterest.com threads.net bsky.app xing.com apps.apple.com itunes.apple.com play.google.com
    """,
}
SHORTENER, HOSTING, MAILING_SERVICE, SOCIAL_NETWORK = _SERVICES
FREE_MAIL, NUMERIC = "a free mail provider", "a numeric host"
_SERVICE_BY_DOMAIN = {
    domain: service for service, domains in _SERVICES.items() for domain in domains.split()
} | dict.fromkeys(_FREE_MAIL, FREE_MAIL)

_ABUSED_SUFFIXES = _parse_set("""
    autos beauty best bid biz boats bond buzz cam cc cf cfd click club cn cyou fun ga gq hair homes
    icu info life link live lol makeup ml mom monster motorcycles online pics pro pw quest rest sbs
    shop site skin space store su tk today top vip website win work world ws xyz my.id web.id biz.id
    biz.ua
""")
_LOCAL_SUFFIXES = _parse_set("example home internal invalid lan local localdomain localhost test")
_INSTITUTION_LABELS = _parse_set("gov edu mil ac go gob gouv govt k12 sch nhs")
# Digraphs count as one consonant, or German and Polish words would look random.
_DIGRAPH = re.compile(r"sch|[cgpstw]h|[crst]z|ck|n[dgt]|pf|s[pt]|([b-df-hj-np-tv-z])\1")
_RANDOM_RUN = re.compile(
    r"[b-df-hj-np-tv-xz]{5}|(?:[a-z]\d++[a-z].*?){2}|q[b-df-hj-np-tv-z].*[jqxz]"
)


class Host(NamedTuple):
    domain: str
    """The registered domain."""
    label: str
    """The owner's label before the ICANN suffix: `shop` in `mail.shop.co.uk`."""
    service: str
    """The kind of shared service, such as `SHORTENER`, or ""."""
    is_brand: bool
    traits: tuple[str, ...]
    """Noun phrases that complete feature names, `service` among them."""


@lru_cache(maxsize=8192)
def classify_host(name: str) -> Host:
    """`name` must have at most `MAX_DOMAIN_LENGTH` characters, since the cache keeps it."""
    name = normalize_domain(name)
    if name.startswith("[") or re.fullmatch(r"(?:\.?(?:0x[\da-f]++|\d++))++", name):
        is_private = re.match(r"(?:10|127|192\.168|172\.(?:1[6-9]|2\d|3[01]))\.", name)
        return Host(name, "", NUMERIC, False, () if is_private else (NUMERIC,))
    domain = get_registered_domain(name)
    owner = get_registered_domain(name, icann_only=True)
    label, _, suffix = owner.partition(".")
    service = _SERVICE_BY_DOMAIN.get(name) or _SERVICE_BY_DOMAIN.get(owner, "")
    if not service and domain != owner:
        service = HOSTING
    elif label in _FREE_MAIL_LABELS and name == owner:
        service = FREE_MAIL
    if service:
        return Host(domain, label, service, False, (service,))
    is_abused = suffix in _ABUSED_SUFFIXES
    is_brand = label in _BRAND_LABELS and not is_abused
    traits = {
        "a much-abused top-level domain": is_abused,
        "a government or school domain": not _INSTITUTION_LABELS.isdisjoint(suffix.split(".")),
        "a domain that cannot exist": (suffix or label) not in _LOCAL_SUFFIXES
        and not pslr.publicsuffix(owner, accept_unknown=False),
        "a look-alike of a brand's domain": not is_brand and _is_brand_look_alike(label),
        "an internationalised domain": label.startswith("xn--"),
        "a random-looking domain": not label.startswith("xn--") and is_random(label),
    }
    return Host(domain, label, "", is_brand, tuple(trait for trait in traits if traits[trait]))


def is_random(word: str) -> bool:
    """Whether the lower-case `word` is unpronounceable, or alternates letters and digits."""
    return bool(_RANDOM_RUN.search(_DIGRAPH.sub("c", word)))


def compute_skeleton(word: str) -> str:
    """The same string for lower-case words that look alike, such as `paypa1` and `paypal`."""
    return word.translate(_LOOK_ALIKES).replace("rn", "m").replace("vv", "w")


BRAND_BY_SKELETON = {compute_skeleton(brand): brand for brand in BRAND_OWNERS}
_LONG_SKELETONS = [name for name in BRAND_BY_SKELETON if len(name) >= _MIN_EMBEDDED_BRAND_LENGTH]


def _is_brand_look_alike(label: str) -> bool:
    if label.startswith("xn--"):
        try:
            label = label[4:].encode().decode("punycode")
        except UnicodeError:
            return False
    skeleton = compute_skeleton(label)
    return not BRAND_BY_SKELETON.keys().isdisjoint(skeleton.split("-")) or any(
        map(skeleton.__contains__, _LONG_SKELETONS)
    )
