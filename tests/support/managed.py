"""A broker as a cloud sells it: old, behind SASL and TLS with a private CA, and with rights by topic."""

import ipaddress
import socket
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    AdminClient,
    NewTopic,
    ResourcePatternType,
    ResourceType,
)
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import pkcs12

from sandbox.install import QUICK_JAVA, ensure_jars, ensure_packages
from sandbox.ports import HOST, free_port
from sandbox.servers import KafkaServer, Server
from tests.support.tools import run

OLDEST_KAFKA = "2.0.0"
PASSWORD = "p@ss#%41$x"


class Authority:
    """A private CA, and a certificate of its for 127.0.0.1."""

    def __init__(self, folder):
        folder.mkdir(parents=True)
        own_key, key = (rsa.generate_private_key(65537, 2048) for _ in range(2))
        own = _certificate("CA", own_key, own_key, x509.BasicConstraints(ca=True, path_length=0))
        leaf = _certificate("server", key, own_key, x509.SubjectAlternativeName([x509.IPAddress(_LOOPBACK)]))
        self.ca, self.certificate, self.key, self.store = (folder / n for n in ("ca.pem", "a.pem", "a.key", "a.p12"))
        pem = serialization.Encoding.PEM
        self.ca.write_bytes(own.public_bytes(pem))
        self.certificate.write_bytes(leaf.public_bytes(pem))
        self.key.write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
        locked = serialization.BestAvailableEncryption(b"public")
        self.store.write_bytes(pkcs12.serialize_key_and_certificates(b"server", key, leaf, [own], locked))


_LOOPBACK = ipaddress.ip_address(HOST)


def _certificate(name, key, signer, extension):
    subject, issuer = (x509.Name.from_rfc4514_string(f"CN={one}") for one in (name, "CA"))
    now, day = datetime.now(UTC), timedelta(days=1)
    builder = x509.CertificateBuilder(
        issuer, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
    )
    return builder.add_extension(extension, critical=False).sign(signer, hashes.SHA256())


def old_java():
    jars = [("org.apache.kafka", "kafka_2.12", OLDEST_KAFKA), ("org.slf4j", "slf4j-simple", "1.7.25")]
    java = next(ensure_packages("java-8", ["openjdk=8"]).rglob("bin/java"))
    classes = ensure_jars(f"kafka-{OLDEST_KAFKA}", [*jars, ("log4j", "log4j", "1.2.17")]) / "*"
    return [java, "-Xmx512m", *QUICK_JAVA, "-cp", classes]


class Zookeeper(Server):
    name = "zookeeper"

    def settings(self):
        return {}

    def _prepare(self):
        (self.folder / "zoo.cfg").write_text(f"dataDir=data\nclientPortAddress={HOST}\nclientPort={self.port}\n")
        return [*old_java(), "org.apache.zookeeper.server.ZooKeeperServerMain", "./zoo.cfg"]

    def _answers(self):
        with suppress(OSError), socket.create_connection((HOST, self.port), timeout=1):
            return True
        return False


class ManagedKafka(KafkaServer):
    """`address` is the cloud's own way in, with every right. `settings` are a customer's."""

    def __init__(self, parent, zookeeper, authority):
        super().__init__(parent)
        self._zookeeper, self._authority, self._customers_port = zookeeper, authority, free_port()

    def settings(self):
        return {
            "WDTSYNC_KAFKA_BOOTSTRAP_SERVERS": f"{HOST}:{self._customers_port}",
            "WDTSYNC_KAFKA_SECURITY_PROTOCOL": "SASL_SSL",
            "WDTSYNC_KAFKA_SSL_CA_LOCATION": str(self._authority.ca),
            "WDTSYNC_KAFKA_SASL_MECHANISM": "PLAIN",
            "WDTSYNC_KAFKA_SASL_USERNAME": "customer",
            "WDTSYNC_KAFKA_SASL_PASSWORD": PASSWORD,
        }

    def console(self, topics, group):
        """Makes topics that keep 72 hours, and grants the least."""
        admin = AdminClient({"bootstrap.servers": self.address})
        wanted = [(ResourceType.TOPIC, name, right) for name in topics for right in ("READ", "WRITE")]
        rights = [
            AclBinding(
                kind, name, ResourcePatternType.LITERAL, "User:customer", "*", AclOperation[r], AclPermissionType.ALLOW
            )
            for kind, name, r in [*wanted, (ResourceType.GROUP, group, "READ")]
        ]
        replies = admin.create_topics([NewTopic(name, count, 1) for name, count in topics.items()])
        for reply in [*replies.values(), *admin.create_acls(rights).values()]:
            reply.result()

    def _prepare(self):
        zookeeper = f"{HOST}:{self._zookeeper.port}"
        listeners = f"PLAINTEXT://{self.address},SASL_SSL://{HOST}:{self._customers_port}"
        module = "org.apache.kafka.common.security.{} required{};".format
        properties = {
            "zookeeper.connect": zookeeper,
            "zookeeper.session.timeout.ms": 40_000,
            "listeners": listeners,
            "advertised.listeners": listeners,
            "log.dirs": "data",
            "log.retention.hours": 72,
            "auto.create.topics.enable": "false",
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "group.initial.rebalance.delay.ms": 0,
            "authorizer.class.name": "kafka.security.auth.SimpleAclAuthorizer",
            "super.users": "User:ANONYMOUS",
            "ssl.keystore.type": "PKCS12",
            "ssl.keystore.location": self._authority.store,
            "ssl.keystore.password": "public",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": module(
                "plain.PlainLoginModule", f' user_customer="{PASSWORD}"'
            ),
            "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": module("scram.ScramLoginModule", ""),
        }
        (self.folder / "server.properties").write_text("".join(f"{k}={v}\n" for k, v in properties.items()))
        user = ["--entity-type", "users", "--entity-name", "customer"]
        secret = ["--alter", "--add-config", f"SCRAM-SHA-256=[password={PASSWORD}]"]
        run(*old_java(), "kafka.admin.ConfigCommand", "--zookeeper", zookeeper, *user, *secret)
        return [*old_java(), "kafka.Kafka", "server.properties"]
