package bench;

/** Declares a job's Kafka topics as tables. */
record Topics(String brokers, Job job) {
  private static final String UPSERTS = "'connector' = 'upsert-kafka', 'key.format' = 'json'";

  String source(String table, String columns) {
    String connector = columns.contains("PRIMARY KEY")
        ? UPSERTS
        : "'connector' = 'kafka', 'scan.startup.mode' = 'earliest-offset', 'scan.topic-partition-discovery.interval' = '0'";
    return """
        CREATE TABLE %s (%s) WITH (
          %s,
          'topic' = '%s-%1$s',
          'value.format' = 'json',
          'scan.bounded.mode' = '%s',
          'properties.bootstrap.servers' = '%s',
          'properties.group.id' = '%s',
          'properties.isolation.level' = 'read_committed',
          'properties.session.timeout.ms' = '6000',
          'properties.max.poll.records' = '2000',
          'properties.receive.buffer.bytes' = '-1',
          'properties.register.consumer.metrics' = 'false',
          'properties.interceptor.classes' = '%s')
        """.formatted(table, columns, connector, job.input(), job.bounded() ? "latest-offset" : "unbounded",
            brokers, job.name(), StartingGate.class.getName());
  }

  String sink(String columns) {
    String connector = columns.contains("PRIMARY KEY") ? UPSERTS : "'connector' = 'kafka'";
    return """
        CREATE TABLE results (%s) WITH (
          %s,
          'topic' = '%s-out',
          'value.format' = 'json',
          'value.json.encode.decimal-as-plain-number' = 'true',
          'sink.delivery-guarantee' = 'exactly-once',
          'sink.transactional-id-prefix' = '%3$s',
          'sink.transaction-naming-strategy' = 'POOLING',
          'properties.bootstrap.servers' = '%s',
          'properties.transaction.timeout.ms' = '600000',
          'properties.compression.type' = 'snappy',
          'properties.register.producer.metrics' = 'false',
          'properties.batch.size' = '262144',
          'properties.linger.ms' = '100')
        """.formatted(columns, connector, job.name(), brokers);
  }
}
