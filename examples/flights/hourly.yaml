# Departures per airline and hour, and each hour's three busiest airlines. README.md has the commands.
name: airlines
nodes:
  flights:
    source:
      topic: flights
      columns:
        time: timestamp # scheduled departure
        carrier: string
        dep_delay: int64 # minutes; null when the flight was cancelled
      event_time: {column: time, lateness: 10m}
  hourly:
    from: flights
    aggregate:
      by: [carrier]
      window: {tumble: 1h}
      values:
        flights: count()
        delayed: count() where dep_delay > 15
  busiest:
    from: hourly
    top: {n: 3, of: flights, window: {tumble: 1h}}
  hours_out:
    from: hourly
    sink: {topic: airline-hours, key: [carrier]}
  busiest_out:
    from: busiest
    sink: {topic: busiest-airlines}
