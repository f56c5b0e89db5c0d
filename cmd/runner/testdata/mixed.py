"""Writes, with Confluent's serializers, a Protobuf topic of two types and an Avro topic of bytes, or reads the copies of the second.

Arguments: BROKERS REGISTRY SCRATCH_DIR, and then `write EVENTS BLOBS` or `read COPY`.
"""

import struct
import sys
from pathlib import Path

from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.schema_registry import SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import DoubleDeserializer, IntegerSerializer, MessageField, SerializationContext
from google.type import money_pb2
from grpc_tools import protoc

brokers, url, scratch, action, *topics = sys.argv[1:]

BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}
# The test's registry gives a GUID when a schema is looked up, and not when it is registered.
IN_HEADERS = BY_TOPIC | {"auto.register.schemas": False, "schema.id.serializer": header_schema_id_serializer}
BLOBS = [b"\x04ab", b"\xff" * 200]


def registry():
    """Returns a new client, which has cached no answer without a GUID."""
    return SchemaRegistryClient({"url": url})


def write(events, blobs):
    Path(scratch, "events.proto").write_text(
        """syntax = "proto3"; package shop; import "google/type/money.proto";
        message LoggedIn { string user = 1; int64 at = 2; }
        message Paid { string user = 1; int64 cents = 2; google.type.Money fee = 3; }"""
    )
    known = Path(money_pb2.__file__).parents[2]
    assert protoc.main(["protoc", f"-I{scratch}", f"-I{known}", f"--python_out={scratch}", "events.proto"]) == 0
    sys.path.insert(0, scratch)
    from events_pb2 import LoggedIn, Paid

    producer = Producer({"bootstrap.servers": brokers})

    def send(topic, key, serializer, value):
        context = SerializationContext(topic, MessageField.VALUE, [])
        data = serializer(value, context)
        producer.produce(topic, data, key, headers=context.headers)

    for settings in (BY_TOPIC, IN_HEADERS):
        paid = Paid(user="ada", cents=5, fee=money_pb2.Money(currency_code="EUR", units=1))
        send(events, struct.pack(">q", 42), ProtobufSerializer(Paid, registry(), settings), paid)
        send(events, b"session", ProtobufSerializer(LoggedIn, registry(), settings), LoggedIn(user="ada", at=1798000000))
    for number, (settings, blob) in enumerate(zip((BY_TOPIC, IN_HEADERS), BLOBS)):
        send(blobs, IntegerSerializer()(-number), AvroSerializer(registry(), '"bytes"', conf=settings), blob)
    assert producer.flush(60) == 0


def records(topic):
    consumer = Consumer({"bootstrap.servers": brokers, "group.id": topic, "enable.auto.commit": False})
    consumer.assign([TopicPartition(topic, 0, 0)])
    found = [consumer.poll(60) for _ in BLOBS]
    consumer.close()
    return found


def read(topic):
    values, context = AvroDeserializer(registry(), conf=BY_TOPIC), SerializationContext(topic, MessageField.VALUE)
    assert [values(record.value(), context) for record in records(topic)] == BLOBS
    assert [DoubleDeserializer()(record.key()) for record in records(topic + "-keyed")] == [0, -1]
    print("equal")


dict(write=write, read=read)[action](*topics)
