"""The shipped starter model, on messages that are in none of its sources."""

import os

import pytest

from spamfilter import SpamFilter
from spamfilter.model.starter import STARTER_PATH

HAM = [
    "Your order 7731 has shipped and should arrive on Wednesday. Track your package in the app.",
    "Your sign-in code is 190284. It expires in 5 minutes. If you didn't request it, ignore this.",
    "Re: [PATCH] fix the parser\n> Does this need a test?\nYes, I'll add one and send a v2.",
]
SCAMS = [
    "Dear user, your mailbox will be suspended within 24 hours. Click here to verify your "
    "password immediately, or all your messages will be permanently deleted.",
    "Dear friend, I am a barrister and my late client left $9.5 million with no next of kin. "
    "Reply urgently with your full name and phone number to claim the fund.",
    "Cher client, votre compte sera suspendu sous 24 heures. Veuillez confirmer immédiatement "
    "vos informations bancaires et votre numéro de carte via le lien ci-dessous.",
]
# Phishing in these languages can copy such texts, and the starter has too few examples to tell.
SPARSELY_KNOWN_LANGUAGES = [
    "Soldes d'hiver : -30 % sur une sélection de manteaux. Livraison offerte dès 60 € d'achat.",
    "Vielen Dank für Ihre Bestellung. Die Rechnung finden Sie im Anhang, das Paket kommt morgen.",
]
UNKNOWN_LANGUAGES = [
    "Привет! Завтра встречаемся в 10:00 у входа, не забудь документы.",
    "ВНИМАНИЕ!!! Заработок от 5000$ в день, пишите в личные сообщения!",
    "恭喜您中奖了！请立即点击链接领取100万元奖金。",
    "Dzień dobry, faktura za kwiecień jest już dostępna. Termin płatności mija 15 maja.",
    "Tebrikler, büyük ödülü kazandınız! Hemen kart bilgilerinizi gönderin.",
]


@pytest.mark.parametrize(
    ("texts", "verdict"),
    [
        (HAM, "ham"),
        (SCAMS, "spam"),
        (SPARSELY_KNOWN_LANGUAGES, "unsure"),
        (UNKNOWN_LANGUAGES, "unsure"),
    ],
)
def test_verdicts(texts, verdict):
    with SpamFilter.starter() as starter:
        assert [result.verdict for result in starter.classify_many(texts)] == [verdict] * len(texts)


def make_notice(sender, host, text):
    return (
        f"From: {sender}\nTo: kim@lee.org\nContent-Type: text/html; charset=utf-8\n\n"
        f'{text} <a href="https://{host}/login">Santander</a>'
    )


@pytest.mark.parametrize(
    "text",
    [
        "We noticed a sign-in to your account from a new device. Please review your activity.",
        "Wir haben eine Anmeldung von einem neuen Gerät bemerkt. Bitte prüfen Sie Ihr Konto.",
        "Zauważyliśmy logowanie z nowego urządzenia. Sprawdź ostatnią aktywność na swoim koncie.",
    ],
)
@pytest.mark.parametrize("open_filter", [SpamFilter.starter, SpamFilter])
def test_relations_separate_a_notice_from_its_copy(open_filter, text):
    original = make_notice("Santander <alerts@santander.com>", "www.santander.com", text)
    copy = make_notice("Santander <alerts@konto-info.top>", "s81.pages.dev", text)
    with open_filter() as model:
        assert [result.verdict for result in model.classify_many([original, copy])] == [
            "ham",
            "spam",
        ]


@pytest.mark.parametrize(
    "sender", ["Jo Park <jo.park@gmail.com>", "Grandpa <fishing1948@yahoo.com>", "jp@parks.net"]
)
def test_personal_mail_is_ham(sender):
    text = "Are you and the kids still coming on Sunday? I thought we could eat at about one."
    with SpamFilter.starter() as starter:
        message = f"From: {sender}\nTo: kim@lee.org\nSubject: Sunday\n\n{text}"
        assert starter.classify(message).verdict == "ham"


def test_file_is_under_5_mb():
    assert os.path.getsize(STARTER_PATH) < 5_000_000
