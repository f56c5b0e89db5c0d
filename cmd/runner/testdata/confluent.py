"""Writes rows with Confluent's serializers or pyarrow, or reads topics and compares them with the same rows.

Arguments: FORMAT BROKERS REGISTRY SCRATCH_DIR, and then `write TOPIC` or `read SAME_SCHEMA_TOPIC DERIVED_SCHEMA_TOPIC`.
"""

import importlib
import json
import random
import sys
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.serialization import MessageField, SerializationContext

kind, brokers, url, scratch, action, *topics = sys.argv[1:]
registry = SchemaRegistryClient({"url": url})
BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}
START = datetime(2024, 3, 1, 10, 0, 0, 123000, timezone.utc)

chance = random.Random(1)
ROWS = [dict(id=2**53 + 1, shop="Zoë", status="PAID", price=Decimal("-12.34"), at=START, tags={"a": 1}, lines=[dict(sku="x", count=2)])]
ROWS += [
    dict(
        id=chance.randrange(-(2**63), 2**63),
        shop=chance.choice([None, "", "web", "東京\n"]),
        status=chance.choice(["OPEN", "PAID"]),
        price=Decimal(chance.randrange(-(10**9), 10**9)).scaleb(-2),
        at=START + timedelta(milliseconds=chance.randrange(-(10**13), 10**12)),
        tags={f"t{n}": chance.randrange(-5, 5) for n in range(chance.randrange(3))},
        lines=[dict(sku=str(n), count=chance.randrange(-(2**31), 2**31)) for n in range(chance.randrange(3))],
    )
    for _ in range(199)
]


def referring(text, schema_type, name, line):
    registry.register_schema("line", Schema(json.dumps(line), schema_type))
    return Schema(json.dumps(text), schema_type, [SchemaReference(name, "line", 1)])


def avro_serializers():
    from confluent_kafka.schema_registry.avro import AvroSerializer

    def record(name, **fields):
        return dict(type="record", name=name, namespace="shop", fields=[dict(name=n, type=t) for n, t in fields.items()])

    sale = record(
        "Sale",
        id="long",
        shop=["null", "string"],
        status=dict(type="enum", name="Status", symbols=["OPEN", "PAID"]),
        price=dict(type="bytes", logicalType="decimal", precision=10, scale=2),
        at=dict(type="long", logicalType="timestamp-millis"),
        tags=dict(type="map", values="long"),
        lines=dict(type="array", items="shop.Line"),
    )
    schema = referring(sale, "AVRO", "shop.Line", record("Line", sku="string", count="int"))
    return AvroSerializer(registry, json.dumps(record("Key", number="long")), conf=BY_TOPIC), AvroSerializer(registry, schema, conf=BY_TOPIC)


def json_serializers():
    from confluent_kafka.schema_registry.json_schema import JSONSerializer

    def record(title, **properties):
        return dict(title=title, type="object", properties={n: t if isinstance(t, dict) else dict(type=t) for n, t in properties.items()})

    sale = record(
        "Sale",
        id="integer",
        shop=["null", "string"],
        status=dict(enum=["OPEN", "PAID"]),
        price="number",
        at=dict(type="string", format="date-time"),
        tags=dict(type="object", additionalProperties=dict(type="integer")),
        lines=dict(type="array", items={"$ref": "line.json"}),
    )
    schema = referring(sale, "JSON", "line.json", record("Line", sku="string", count="integer"))
    plain = lambda row, _: row | dict(price=float(row["price"]), at=row["at"].isoformat())
    return JSONSerializer(json.dumps(record("Key", number="integer")), registry, conf=BY_TOPIC), JSONSerializer(schema, registry, plain, conf=BY_TOPIC)


def compiled(files, module):
    import grpc_tools
    from grpc_tools import protoc

    for name, text in files.items():
        Path(scratch, name).write_text(text)
    includes = [f"-I{scratch}", f"-I{Path(grpc_tools.__file__).parent / '_proto'}"]
    assert protoc.main(["protoc", *includes, f"--python_out={scratch}", *files]) == 0
    sys.path.insert(0, scratch)
    return importlib.import_module(module + "_pb2")


PROTOS = {
    "line.proto": 'syntax = "proto3"; package shop; message Line { string sku = 1; sint32 count = 2; }',
    "sale.proto": """syntax = "proto3"; package shop; import "line.proto"; import "google/protobuf/timestamp.proto";
        message Sale {
          enum Status { OPEN = 0; PAID = 1; }
          int64 id = 1; optional string shop = 2; Status status = 3; double price = 4;
          google.protobuf.Timestamp at = 5; map<string, int64> tags = 6; repeated Line lines = 7;
        }""",
    "key.proto": 'syntax = "proto3"; package shop; message Key { int64 number = 1; }',
}


def protobuf_serializers():
    from confluent_kafka.schema_registry.protobuf import ProtobufSerializer

    sale, key = compiled(PROTOS, "sale").Sale, importlib.import_module("key_pb2").Key
    keys, values = ProtobufSerializer(key, registry, BY_TOPIC), ProtobufSerializer(sale, registry, BY_TOPIC)
    return lambda row, c: keys(key(**row), c), lambda row, c: values(sale(**row | dict(price=float(row["price"]))), c)


def write(topic):
    producer = Producer({"bootstrap.servers": brokers})
    if kind == "arrow":
        types = dict(
            id=pa.int64(),
            shop=pa.large_string(),
            status=pa.dictionary(pa.int8(), pa.string()),
            price=pa.decimal128(10, 2),
            at=pa.timestamp("ms", "UTC"),
            tags=pa.map_(pa.string(), pa.int64()),
            lines=pa.list_(pa.struct(dict(sku=pa.string(), count=pa.int32()))),
        )
        table = pa.Table.from_pylist(ROWS, pa.schema(types))
        for start, compression in [(0, None), (67, "lz4"), (134, "zstd")]:
            stream = pa.BufferOutputStream()
            with pa.ipc.new_stream(stream, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as writer:
                writer.write_table(table.slice(start, 67), max_chunksize=50)
            producer.produce(topic, stream.getvalue().to_pybytes())
    else:
        keys, values = dict(avro=avro_serializers, protobuf=protobuf_serializers, json_schema=json_serializers)[kind]()
        for number, row in enumerate(ROWS):
            key = keys(dict(number=number), SerializationContext(topic, MessageField.KEY))
            producer.produce(topic, values(row, SerializationContext(topic, MessageField.VALUE)), key)
    assert producer.flush(60) == 0


def protobuf_reader(subject, is_ours):
    from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer

    def plain(message):
        if message.DESCRIPTOR.name == "Timestamp":
            return message.ToDatetime(timezone.utc)
        row = {}
        for field in message.DESCRIPTOR.fields:
            value = getattr(message, field.name)
            if field.has_presence and not message.HasField(field.name):
                value = None
            elif field.enum_type:
                value = field.enum_type.values_by_number[value].name
            elif field.message_type and field.message_type.GetOptions().map_entry:
                value = dict(value)
            elif field.message_type:
                value = plain(value) if field.has_presence else [plain(item) for item in value]
            row[field.name] = value
        return row

    if is_ours:
        name = subject.replace("-", "_")
        module = compiled({name + ".proto": registry.get_latest_version(subject).schema.schema_str}, name)
    else:
        module = compiled(PROTOS, "sale")
    deserializer = ProtobufDeserializer(getattr(module, next(iter(module.DESCRIPTOR.message_types_by_name))), BY_TOPIC)
    return lambda data, context: plain(deserializer(data, context))


def reader(subject, is_ours):
    from confluent_kafka.schema_registry.avro import AvroDeserializer
    from confluent_kafka.schema_registry.json_schema import JSONDeserializer

    if kind == "protobuf":
        return protobuf_reader(subject, is_ours)
    return AvroDeserializer(registry, conf=BY_TOPIC) if kind == "avro" else JSONDeserializer(None, schema_registry_client=registry, conf=BY_TOPIC)


def read(topic, is_ours):
    consumer = Consumer({"bootstrap.servers": brokers, "group.id": topic, "enable.auto.commit": False})
    consumer.assign([TopicPartition(topic, 0, 0)])
    if kind != "arrow":
        values, keys = reader(topic + "-value", is_ours), is_ours and reader(topic + "-key", True)
    rows = []
    while len(rows) < len(ROWS):
        record = consumer.poll(60)
        assert record is not None and record.error() is None
        if kind == "arrow":
            table = pa.ipc.open_stream(record.value()).read_all()
            table.validate(full=True)
            rows += table.to_pylist()
            continue
        row = values(record.value(), SerializationContext(topic, MessageField.VALUE))
        if is_ours:
            assert keys(record.key(), SerializationContext(topic, MessageField.KEY)) == dict(number=len(rows)) == dict(number=row.pop("number"))
        rows.append(row)
    consumer.close()
    for got, want in zip(rows, ROWS, strict=True):
        at = datetime.fromisoformat(got["at"]) if isinstance(got["at"], str) else got["at"]
        assert got | dict(price=Decimal(str(got["price"])), at=at, tags=dict(got["tags"])) == want, (got, want)


if action == "write":
    write(topics[0])
else:
    read(topics[0], is_ours=False)
    read(topics[1], is_ours=True)
    print("equal")
