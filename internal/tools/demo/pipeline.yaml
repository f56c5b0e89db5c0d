name: demo
nodes:
  flights:
    source:
      topic: flights
      columns:
        carrier: string
        dep_delay: int64
        distance: int64
      partitioned_by: [carrier]
  airlines:
    from: flights
    aggregate:
      by: [carrier]
      values:
        flights: count()
        departed: count(dep_delay)
        miles: sum(distance)
        worst_delay: max(dep_delay)
  out:
    from: airlines
    sink: {topic: airline-totals, key: [carrier]}
