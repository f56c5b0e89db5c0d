-- What the snapshot finds.
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TABLE things (
    id int PRIMARY KEY, small smallint, big bigint, single real, twice double precision,
    price numeric(10,2), wide numeric(38,10), whole numeric(12), free numeric, cash money,
    paid boolean, note text, name varchar(20), code char(4), uid uuid, doc json, docb jsonb, blob bytea,
    born date, opens time, opens_ms time(3), opens_tz timetz, changed timestamp, changed_ms timestamp(3), seen timestamptz, took interval,
    feeling mood, counts int[], tags text[], prices numeric(10,2)[], days date[], address inet,
    stock int DEFAULT 7
);
-- Without this, an update's or a delete's old row has only its key.
ALTER TABLE things REPLICA IDENTITY FULL;

INSERT INTO things VALUES
(1, 12, 9007199254740993, 1.5, 0.1, 19.99, 1234567890123456789012345678.0123456789, 42, 3.14159, 12.34,
 true, 'naïve "text"', 'north', 'ab', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '{"a": 1}', '{"b": [1, 2]}', '\x00ff10',
 '2024-03-18', '10:05:00.000001', '10:05:00.123', '10:05:00+02', '2025-01-01 10:05:00.000001', '2025-01-01 10:05:00.123', '2025-01-01 10:05:00.000001+02', '1 day 02:03:04.5',
 'glad', '{1,NULL,3}', '{a,"b c"}', '{1.50,-26588.24}', '{2024-03-18}', '192.0.2.1', 3),
-- In base64, this price is "1234".
(2, -32768, -9223372036854775808, -0.25, -1e300, -26588.24, -0.0000000001, -999999999999, -1000, -0.01,
 false, '', '2024-03-18', 'abcd', '00000000-0000-0000-0000-000000000000', '[]', '"x"', '',
 '0001-01-01', '00:00:00', '00:00:00', '00:00:00+00', '0001-01-01 00:00:00', '0001-01-01 00:00:00', '0001-01-01 00:00:00+00', '-3 seconds',
 'sad', '{}', '{}', '{}', '{}', '2001:db8::1', -1),
(3, 32767, 9223372036854775807, 16777216, 5e-324, 0, 0, 0, 0.000001, 0,
 true, '1234', 'north', '', 'ffffffff-ffff-ffff-ffff-ffffffffffff', 'null', '1', '\xd76df8',
 '9999-12-31', '23:59:59.999999', '23:59:59.999', '23:59:59+00', '9999-12-31 23:59:59.999999', '9999-12-31 23:59:59.999', '9999-12-31 23:59:59.999999+00', '0',
 'glad', '{-2147483648}', '{NULL}', '{NULL,0}', '{0001-01-01,9999-12-31}', '192.0.2.0/24', 0);
INSERT INTO things (id) VALUES (4);
