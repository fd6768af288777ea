import asyncio
import os
import select
import signal
import socket
import sqlite3
import stat
from contextlib import closing

import pytest
from delivery.programs import build_request, read_all, wait_until
from samples import make_examples, make_mail

from spamfilter import SpamFilter
from spamfilter.delivery.spamd.batching import Batcher

SPAM, HAM = make_mail("spam", 100), make_mail("ham", 100)
AS_SPAM = "Message-class: spam", "Set: local"


def count_spam(model):
    return SpamFilter(model).info().messages["spam"]


def test_the_default_socket_is_private_and_has_one_owner(serve, model, public_directory, cli):
    server = serve()
    assert server.address == str(public_directory / "spamfilter.sock")
    assert stat.S_IMODE(os.stat(server.address).st_mode) == 0o600
    assert "another server is listening" in cli("serve", status=1).stderr
    assert b"Spam: True" in server.ask("CHECK", SPAM)


def test_a_regular_file_at_the_socket_path_is_unchanged(cli, model):
    before = model.read_bytes()
    assert "not a socket" in cli("serve", "--socket", model, status=1).stderr
    assert model.read_bytes() == before


def test_tell_over_tcp_requires_allow_tell(serve, model, cli):
    server = serve("--port", 0)
    assert server.address.startswith("127.0.0.1:")
    assert "in use" in cli("serve", "--port", server.port, status=1).stderr
    assert server.ask("TELL", SPAM, *AS_SPAM).startswith(b"SPAMD/1.1 77 ")
    assert server.spamc("-L", "spam", stdin=SPAM).returncode != 0
    assert server.spamc("-c", stdin=SPAM).returncode == 1
    assert count_spam(model) == 40
    assert b"DidSet: local" in serve("--port", 0, "--allow-tell").ask("TELL", SPAM, *AS_SPAM)
    assert count_spam(model) == 41


@pytest.mark.parametrize("host", ["127.0.0.2", "localhost", "[::1]"])
def test_listening_on_a_given_address(serve, model, host):
    if host == "[::1]":
        try:
            socket.create_server(("::1", 0), family=socket.AF_INET6).close()
        except OSError:
            pytest.skip("this machine has no IPv6 loopback")
    server = serve("--listen", f"{host}:0")
    assert server.address.startswith(host.replace("localhost", "127.0.0.1") + ":")
    assert server.spamc("-c", stdin=SPAM).returncode == 1
    assert server.ask("TELL", SPAM, *AS_SPAM).startswith(b"SPAMD/1.1 77 ")
    assert b"DidSet" in serve("--listen", f"{host}:0", "--allow-tell").ask("TELL", SPAM, *AS_SPAM)


@pytest.mark.parametrize("address", ["783", ":783", "127.0.0.1", "::1:783", "127.0.0.1:65536"])
def test_an_address_needs_both_its_parts(cli, address):
    assert "expected" in cli("serve", "--listen", address, status=2).stderr


def test_sighup_changes_nothing(serve, model):
    server = serve()
    server.process.send_signal(signal.SIGHUP)
    assert b"Spam: True" in server.ask("CHECK", SPAM)
    server.process.terminate()
    assert server.process.wait(30) == 0


def test_what_is_acknowledged_survives_a_kill(serve, model):
    server = serve()
    assert b"DidSet: local\r\n" in server.ask("TELL", SPAM, *AS_SPAM)
    server.process.kill()
    server.process.wait()
    assert count_spam(model) == 41
    successor = serve()
    assert b"DidRemove: local\r\n" in successor.ask("TELL", SPAM, "Remove: local")
    assert b"DidRemove" not in successor.ask("TELL", SPAM, "Remove: local")
    assert count_spam(model) == 40


def test_changes_to_the_model_file_apply_at_once(serve, model_path):
    server = serve("--spam-cutoff", 0.6)
    assert b"Spam: False" in server.ask("CHECK", SPAM)
    SpamFilter(model_path).train_many(make_examples(range(40)))
    assert b"Spam: True" in server.ask("CHECK", SPAM)
    model_path.write_bytes(b"damaged" * 1000)
    assert server.ask("CHECK", SPAM).startswith(b"SPAMD/1.1 75 ")


@pytest.mark.parametrize("hold", ["BEGIN IMMEDIATE", "BEGIN; SELECT count(*) FROM sqlite_master"])
def test_a_waiting_writer_blocks_no_verdict(serve, model, hold):
    server = serve()
    training_client = server.connect()
    with closing(sqlite3.connect(model)) as holder:
        holder.executescript(hold)
        training_client.sendall(build_request("TELL", SPAM, *AS_SPAM))
        for _ in range(20):
            assert not select.select([training_client], [], [], 0.05)[0]
            assert b"Spam: False" in server.ask("CHECK", HAM)
    assert b"DidSet: local" in read_all(training_client)
    assert count_spam(model) == 41


def test_a_locked_model_does_not_block_ping(serve, model):
    server = serve()
    clients = [server.connect() for _ in range(6)]
    with closing(sqlite3.connect(model)) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        for client, raw in zip(clients, [SPAM, SPAM + b" " * 300_000] * 3, strict=True):
            client.sendall(build_request("CHECK", raw))
            assert b"PONG" in server.send(b"PING SPAMC/1.5\r\n\r\n")
        assert not select.select(clients, [], [], 0.2)[0]
    assert all(b"Spam: True" in read_all(client) for client in clients)


def test_slow_and_large_requests_are_refused(serve, model):
    server = serve("--timeout", 1, "--max-size", 1000)
    silent, stalled = server.connect(), server.connect()
    stalled.sendall(build_request("CHECK", SPAM)[:-1])
    assert b"Spam: True" in server.ask("CHECK", SPAM)
    assert server.send(b"CHECK SPAMC/1.5\r\n\r\n" + SPAM * 10).startswith(b"SPAMD/1.1 65 ")
    assert server.spamc(stdin=SPAM * 10).stdout == SPAM * 10
    assert read_all(silent)[:13] == read_all(stalled)[:13] == b"SPAMD/1.1 79 "


def test_large_messages_share_a_budget(serve, model):
    server = serve("--max-size", 1_000_000, "--timeout", 60)
    large = build_request("CHECK", b" " * 1_000_000)
    stalled_clients = [server.connect() for _ in range(9)]
    for client in stalled_clients:
        client.sendall(large[:-1])
    refused = select.select(stalled_clients, [], [], 30)[0][0]
    assert read_all(refused).startswith(b"SPAMD/1.1 75 ")
    assert b"Spam: True" in server.ask("CHECK", SPAM)
    for client in stalled_clients:
        client.close()
    wait_until(lambda: b"EX_OK" in server.send(large))


def test_two_hundred_clients_at_once(spamd):
    messages = [make_mail(label, number) for number in range(100) for label in ("spam", "ham")]
    clients = [spamd.connect() for _ in messages]
    for client, message in zip(clients, messages, strict=True):
        client.sendall(build_request("PROCESS", message))
    for client, message in zip(clients, messages, strict=True):
        reply = read_all(client)
        assert reply.endswith(message)
        assert (b"Spam: True" in reply) == (b"@spam-host" in message)


def test_a_batch_gives_each_message_its_own_outcome(trained_model):
    model = SpamFilter(trained_model)
    batcher = Batcher(lambda messages: list(map(model.classify, messages)))

    async def classify_together(*messages):
        return await asyncio.gather(*map(batcher.classify, messages), return_exceptions=True)

    expected = [model.classify(SPAM), model.classify(HAM)]
    assert asyncio.run(classify_together(SPAM, HAM)) == expected
    failure, *results = asyncio.run(classify_together(None, SPAM, HAM))
    assert isinstance(failure, TypeError)
    assert results == expected


def test_sigterm_finishes_the_requests_under_way(serve, model):
    server = serve("--timeout", 600)
    silent, client, data = server.connect(), server.connect(), build_request("TELL", SPAM, *AS_SPAM)
    client.sendall(data[:-10])
    server.process.terminate()
    assert read_all(silent).startswith(b"SPAMD/1.1 79 ")
    assert not os.path.exists(server.address)
    client.sendall(data[-10:])
    assert b"DidSet: local" in read_all(client)
    assert server.process.wait(30) == 0
