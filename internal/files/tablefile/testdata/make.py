"""Writes the Parquet files in this folder, with pyarrow."""
import base64, os, struct
from datetime import datetime
from decimal import Decimal

import pyarrow as pa, pyarrow.parquet as pq, pyarrow.parquet.encryption as pe

os.chdir(os.path.dirname(os.path.abspath(__file__)))


def write(name, table, **options):
    pq.write_table(table, name + ".parquet", store_schema=False, write_statistics=False, **options)


times = [datetime(1, 1, 1), None, datetime(9999, 12, 31, 23, 59, 59, 999999)]
write("int96", pa.table({
    "far": pa.array(times, pa.timestamp("us")),
    "fine": pa.array([1798000000123456789, -1, 0], pa.timestamp("ns")),
    "many": pa.array([times, [], None], pa.list_(pa.timestamp("us"))),
}), use_deprecated_int96_timestamps=True)

halves = struct.pack("<5e", 1.5, -65504, 2**-24, float("inf"), float("nan"))
write("float16", pa.table({"v": pa.Array.from_buffers(pa.float16(), 5, [None, pa.py_buffer(halves)])}))

# The rest have the same rows, which TestEveryCodecAndEncoding works out again.
rows = pa.Table.from_pylist([{} if n % 7 == 3 else {
    "i": n * n - 50, "n": (n - 20) * 10**15, "f": n + 0.25, "b": n % 3 == 0, "s": "key" + str(n // 4),
    "d": Decimal(n - 20) / 4, "l": list(range(n % 3)),
} for n in range(40)], pa.schema({
    "i": pa.int32(), "n": pa.int64(), "f": pa.float64(), "b": pa.bool_(), "s": pa.string(), "d": pa.decimal128(5, 2), "l": pa.list_(pa.int64()),
}))
for codec in "snappy", "gzip", "brotli", "lz4":
    write("rows-" + codec, rows, compression=codec)
write("rows-checksums", rows, compression="none", write_page_checksum=True)
write("rows-small-pages", rows, compression="zstd", data_page_version="2.0", data_page_size=1, write_batch_size=16, row_group_size=25, store_decimal_as_integer=True)
write("rows-split", rows, use_dictionary=False, column_encoding=dict.fromkeys("infd", "BYTE_STREAM_SPLIT"))
write("rows-delta", rows, compression="none", use_dictionary=False, data_page_version="2.0",
      column_encoding={"i": "DELTA_BINARY_PACKED", "n": "DELTA_BINARY_PACKED", "s": "DELTA_BYTE_ARRAY", "d": "DELTA_BYTE_ARRAY"})
write("rows-lengths", rows, compression="none", use_dictionary=False, column_encoding={"s": "DELTA_LENGTH_BYTE_ARRAY"})


class Keys(pe.KmsClient):
    def wrap_key(self, key, master):
        return base64.b64encode(key)


for name, plain_footer in ("encrypted", False), ("encrypted-columns", True):
    settings = pe.EncryptionConfiguration(footer_key="f", column_keys={"c": ["i"]}, plaintext_footer=plain_footer, double_wrapping=False)
    properties = pe.CryptoFactory(lambda _: Keys()).file_encryption_properties(pe.KmsConnectionConfig(), settings)
    write(name, rows.select(["i"]).slice(0, 2), encryption_properties=properties)
