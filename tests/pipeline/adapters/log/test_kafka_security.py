from types import SimpleNamespace

import pytest
import trustme
from confluent_kafka.admin import (
    AdminClient,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)

import memstream
from support.services import Broker, free_port

LOGIN = {"kafka_user": "agent", "kafka_password": "p@ss word"}


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """A broker with a listener for each way in. The plain one is for its own traffic."""
    folder, authority = tmp_path_factory.mktemp("secured"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    trustme.CA().cert_pem.write_to_path(folder / "stranger.pem")
    for name, identity in (("broker", "127.0.0.1"), ("client", "client.example.org")):
        issued = authority.issue_cert(identity)
        key = load_pem_private_key(issued.private_key_pem.bytes(), None)
        pkcs8 = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        (folder / f"{name}.pem").write_bytes(pkcs8 + issued.cert_chain_pems[0].bytes())
    ports = {
        name: free_port()
        for name in ("PLAINTEXT", "CONTROLLER", "SASL_PLAINTEXT", "SASL_SSL", "SSL")
    }
    module = "org.apache.kafka.common.security"
    plain = f'{module}.plain.PlainLoginModule required user_agent="p@ss word";'
    salted = f"{module}.scram.ScramLoginModule required;"
    settings = {
        "listeners": ",".join(f"{name}://127.0.0.1:{port}" for name, port in ports.items()),
        "controller.quorum.voters": f"1@127.0.0.1:{ports['CONTROLLER']}",
        "listener.security.protocol.map": ",".join(
            f"{n}:{n.replace('CONTROLLER', 'PLAINTEXT')}" for n in ports
        ),
        "listener.name.sasl_plaintext.sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_plaintext.plain.sasl.jaas.config": plain,
        "listener.name.sasl_ssl.sasl.enabled.mechanisms": "SCRAM-SHA-512",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": salted,
        "listener.name.ssl.ssl.client.auth": "required",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
    }
    broker = Broker(folder, *(f"{k}={v}" for k, v in settings.items()), port=ports["PLAINTEXT"])
    try:
        scram = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
        admin = AdminClient({"bootstrap.servers": broker.address})
        added = admin.alter_user_scram_credentials(
            [UserScramCredentialUpsertion("agent", scram, b"p@ss word")]
        )
        added["agent"].result()
        trusting = {"kafka_ca": folder / "ca.pem"}
        ways = {
            "SASL_PLAINTEXT": LOGIN,
            "SASL_SSL": {**LOGIN, **trusting, "kafka_mechanism": "scram-sha-512"},
            "SSL": {**trusting, "kafka_certificate": folder / "client.pem"},
        }

        def store(way):
            return {
                **broker.new_store(folder, 1),
                "url": f"kafka://127.0.0.1:{ports[way]}",
                **ways[way],
            }

        yield SimpleNamespace(store=store, folder=folder)
    finally:
        broker.stop()


def test_both_kafka_clients_log_in_each_way_and_a_refusal_names_its_cause(secured, start_worker):
    stores = [secured.store(way) for way in ("SASL_PLAINTEXT", "SASL_SSL", "SSL")]
    for store, worker in [(store, start_worker(store)) for store in stores]:
        with memstream.connect(config=store) as client:
            client.scope("kim").add("I moved to Berlin.").wait(90)
            assert "Berlin" in client.scope("kim").recall("home")[0].text
            assert client._backend.status().workers == 1
        assert "p@ss" not in worker.output.read_text()

    plain, scram, _ = stores
    refusals = [
        ({**plain, "kafka_password": "wrong"}, memstream.Denied, "Invalid username or password"),
        ({**plain, "kafka_mechanism": "SCRAM-SHA-256"}, memstream.Denied, "mechanism"),
        ({**scram, "kafka_ca": secured.folder / "stranger.pem"}, memstream.Denied, "certificate"),
        ({**plain, **dict.fromkeys(LOGIN), "timeout": 2}, memstream.Unavailable, "TLS or SASL"),
    ]
    for settings, error, cause in refusals:
        with pytest.raises(error, match=cause):
            memstream.connect(config=settings)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"kafka_user": "agent"}, "both kafka_user and kafka_password"),
        ({"kafka_ca": "absent.pem"}, "kafka_ca"),
        ({"kafka_certificate": __file__}, "must be PEM"),
        ({"kafka_certificate_key": __file__}, "needs kafka_certificate"),
    ],
)
def test_incomplete_credentials_are_refused_before_any_connection(settings, cause):
    with pytest.raises(memstream.InvalidInput, match=cause):
        memstream.connect(f"kafka://127.0.0.1:{free_port()}", config=settings)
