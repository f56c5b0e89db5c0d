package redact

import (
	"regexp"
	"strings"
)

// kinds matches the words of messages that say what is wrong and quote nothing.
// One that ends in .* keeps the rest of its message, which must be only advice.
var kinds = regexp.MustCompile(strings.Join([]string{
	// Values
	`not a (whole )?number(: for Connect's .*)?`, `not a (time|date) such as .*`, `not a time in the (declared layout|format)`, `not true, false, 1 or 0`,
	`not a (string|decimal) in base64`, `not a single value[:,] .*`, `invalid syntax`, `not an (array|object)`, `not UTF-8`, `out of range`, `outside the range of (timestamps, the years|event times,) [-0-9]+ to [-0-9]+`,
	`a number needs its unit: .*`, `no such day`, `there is no date`, `abbreviation is ambiguous`, `too many digits`, `finer than`, `does not fit`,
	`no schema says whether it is text or base64.*`, `it may be a decimal in base64.*`,
	// Records
	`its (Kafka )?key`, `invalid (JSON|Avro|Protobuf)`, `not (valid |one )?JSON`, `not a JSON (object|array)`, `none of the record's fields`, `the record spells it`,
	`Connect's envelope`, `lacks Confluent's framing`, `names its writer's schema`, `no schema has id`, `is not text`, `has none of the columns`, `it holds another message`,
	`the Avro data ends early.*`, `bytes follow the Avro record`, `lacks the symbol`, `over the limit of`, `the record holds more than`, `nests more than`,
	`no schema is known to have the message.*`,
	// Changes
	`it is a tombstone, which deletes.*`, `a tombstone needs a key`, `a tombstone's key cannot be read.*`, `would delete nothing`, `the tombstone deletes nothing`,
	`it is binary, as a schema registry's keys.*`, `the (change|delete) has no (key|row)`, `the record has no op.*`, `one of Debezium's events`, `Debezium's are c, r, u`,
	`the update changes the primary key.*`, `the job has no earlier value under this key.*`, `does not hold column`, `are not their rows'`,
	// Expressions and aggregates
	`division by zero`, `not a finite number`, `digits after the point would be lost`, `the text would grow`, `outside the function's range`, `the sum would overflow`,
	`more than one row`, `the JSON is of type`, `write true or false`,
	// Time
	`its event time is null`, `it is late`, `it is too far ahead`, `In the event_time of source .*`, `State a lateness on the source .*`,
	// Output
	`max\.message\.bytes of topic .*`, `the output has no key.*`, `would refuse the output`, `timestamp must be after the start of 1970`, `raw copies whole records.*`,
	`another row has the same key.*`, `the field is required`, `is not a value of`, `shares a oneof`, `a list or map holds a null`,
	// Users' code and databases
	`^panic`, `nil pointer dereference`, `nil map`, `connection (refused|reset)`, `no such host`, `deadline exceeded`, `timeout`, `permission denied`, `does not exist`,
	`no such (table|column)`, `constraint`, `too long`, `database is locked`, `SQLSTATE [0-9A-Z]{5}`, `a table can(not)? hold`, `takes \d+ bytes in an index.*`, `no row for a null key`,
	`it has two rows for one key.*`, `not a UUID in lower case with hyphens, as the table gives them back`,
}, "|"))
