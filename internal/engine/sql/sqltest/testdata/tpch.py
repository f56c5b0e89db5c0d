"""Writes TPC-H's tables, queries and answers as JSON: after the load, and after random updates and deletes."""
import datetime, decimal, glob, json, re

import duckdb, duckdb_extension_tpch

KEYS = {
    "region": ["r_regionkey"], "nation": ["n_nationkey"], "supplier": ["s_suppkey"], "customer": ["c_custkey"], "part": ["p_partkey"],
    "partsupp": ["ps_partkey", "ps_suppkey"], "orders": ["o_orderkey"], "lineitem": ["l_orderkey", "l_linenumber"],
}
TYPES = {"BIGINT": "int64", "INTEGER": "int32", "VARCHAR": "string"}

db = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
db.execute("SET enable_progress_bar = false")  # On a busy machine it would be printed among the answers.
db.load_extension(glob.glob(f"{duckdb_extension_tpch.__path__[0]}/extensions/v{duckdb.__version__}/*")[0])
db.execute("CALL dbgen(sf = 0.01)")
queries = [text for _, text in db.execute("FROM tpch_queries()").fetchall()]
columns = {table: [(name, TYPES.get(kind, kind.lower())) for name, kind, *_ in db.execute(f"DESCRIBE {table}").fetchall()] for table in KEYS}


def spell(value):
    if isinstance(value, decimal.Decimal):
        return str(value)
    return json.dumps(str(value) if isinstance(value, datetime.date) else value)


def answer(query):
    if limit := re.search(r"LIMIT (\d+)", query):
        longer = db.execute(query.replace(limit[0], f"LIMIT {int(limit[1]) + 1}")).to_arrow_table()
        assert len(longer) <= int(limit[1]) or longer["revenue"][-1] != longer["revenue"][-2], f"rows tie at the limit of {query}"
    return ["[" + ",".join(map(spell, row)) + "]" for row in db.execute(query).fetchall()]


def end_round():
    changes = []
    for table, key in KEYS.items():
        key = ", ".join(key)
        db.execute(f"CREATE TABLE IF NOT EXISTS sent_{table} AS FROM {table} LIMIT 0")
        changes += db.execute(f"""
            SELECT '{table}', to_json(struct_pack({key})), to_json(t) FROM (FROM {table} EXCEPT FROM sent_{table}) t UNION ALL
            SELECT '{table}', to_json(struct_pack({key})), NULL FROM sent_{table} ANTI JOIN {table} USING ({key}) ORDER BY 2""").fetchall()
        db.execute(f"CREATE OR REPLACE TABLE sent_{table} AS FROM {table}")
    return {"Changes": [[text or "" for text in change] for change in changes], "Answers": [answer(query) for query in queries]}


def change_tables():
    # The queries name nations and regions, so those keep their rows and names.
    db.execute("UPDATE nation SET n_regionkey = (n_regionkey + 1) % 5 WHERE hash(n_nationkey) % 5 = 0")
    for table, key in list(KEYS.items())[2:]:
        rows = db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]
        for name, _ in columns[table]:
            if name not in key:
                db.execute(f"""UPDATE {table} t SET {name} = other.{name} FROM {table} other
                               WHERE hash(t.rowid || '{name}') % 50 = 0 AND other.rowid = hash('{name}' || t.rowid) % {rows}""")
        db.execute(f"DELETE FROM {table} WHERE hash(rowid || '{table}') % 30 = 0")
    # At this scale few rows, or none, are what queries 8, 17 and 19 to 21 ask for.
    db.execute("UPDATE supplier SET s_nationkey = [2, 3, 20][1 + s_suppkey % 3] WHERE hash(s_suppkey) % 5 = 0")
    db.execute("UPDATE part SET p_brand = 'Brand#12', p_container = 'SM BOX', p_size = 3 WHERE hash(p_partkey) % 50 = 1")
    db.execute("UPDATE part SET p_brand = 'Brand#23', p_container = 'MED BOX' WHERE hash(p_partkey) % 200 = 0")


rounds = [end_round()]
change_tables()
rounds.append(end_round())
tables = [{"Name": table, "Key": key, "Columns": ", ".join(f"{name}: {kind}" for name, kind in columns[table])} for table, key in KEYS.items()]
print(json.dumps({"Tables": tables, "Queries": queries, "Rounds": rounds}))
