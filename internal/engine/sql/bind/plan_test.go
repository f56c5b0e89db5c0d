package bind

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// plans has queries and their plans. The names in them are stored format.
var plans = [][2]string{
	{`SELECT c.country, sum(o.cents) AS total FROM customers c RIGHT JOIN orders o ON c.id = o.customer GROUP BY 1 HAVING count(*) > 3`, `
project c.country as country, sum(o.cents) as total
  filter (count(*) > 3)
    aggregate by c.country: count(*), sum(o.cents)
      left join on (c.id = o.customer)
        scan orders: o.id, o.customer, o.cents
        scan customers: c.id, c.country
`},
	{`SELECT c.id, country, count(*) AS n FROM customers c, clicks GROUP BY c.id`, `
project c.country as country, c.id as id, count(*) as n
  aggregate by c.country, c.id: count(*)
    inner join
      scan customers: c.id, c.country
      scan clicks: clicks.visitor, clicks.seen
`},
	{`WITH big AS (SELECT id FROM orders WHERE cents > 100) SELECT a.id FROM big a JOIN big b ON a.id = b.id + 1`, `
project a.id as id
  inner join on (a.id = (b.id + 1))
    project big.id as a.id
      shared 1
        project big.orders.id as big.id
          filter (big.orders.cents > 100)
            scan orders: big.orders.id, big.orders.customer, big.orders.cents
    project big.id as b.id
      shared 1
`},
	{`SELECT (SELECT max(o.cents)) AS most FROM orders o`, `
project scalar(#7ba7853ea47a) as most
  aggregate: max(o.cents)
    scan orders: o.id, o.customer, o.cents
`},
	{`SELECT country, grouping(country) AS total, count(*) AS n FROM customers GROUP BY ROLLUP (country)`, `
project set(customers.country) as country, count(*) as n, grouping(customers.country) as total
  union
    project count(*), 1 as grouping(customers.country), null::string as set(customers.country)
      aggregate: count(*)
        shared 1
          project customers.country
            scan customers: customers.id, customers.country
    project count(*), 0 as grouping(customers.country), customers.country as set(customers.country)
      aggregate by customers.country: count(*)
        shared 1
`},
	{`SELECT id FROM customers EXCEPT ALL SELECT NULL`, `
project id
  unnest generate_series(1, (count(left) - count(right)), 1) as copy()
    aggregate by id: count(left()) as count(left), count(right()) as count(right)
      union
        project #11b99a.id as id, true as left(), null::bool as right()
          project #11b99a.customers.id as #11b99a.id
            scan customers: #11b99a.customers.id, #11b99a.customers.country
        project null::int64 as id, null::bool as left(), true as right()
          project null::string as #03cc44.value(null::unknown)
            one row
`},
	{`SELECT DISTINCT ON (customer) id FROM orders o ORDER BY customer, cents DESC LIMIT 2 OFFSET 1`, `
project id
  filter (row_number() > 1)
    top 3 as row_number() in order of value(o.customer), value(o.cents) desc
      top 1 as first() by value(o.customer) in order of value(o.cents) desc
        project o.id as id, o.cents as value(o.cents), o.customer as value(o.customer)
          scan orders: o.id, o.customer, o.cents
`},
	{`SELECT * FROM (SELECT lag(cents, -1) OVER w AS next, sum(cents) OVER (w ROWS 2 PRECEDING) AS recent FROM orders o WINDOW w AS (PARTITION BY customer ORDER BY id)) t`, `
project t.next as next, t.recent as recent
  project t.lead(t.o.cents)#f927f5 as t.next, t.sum(t.o.cents)#a6dfa0 as t.recent
    over by t.o.customer in order of t.o.id: lead(t.o.cents) 1 range unbounded preceding to current as t.lead(t.o.cents)#f927f5, sum(t.o.cents) rows 2 preceding to current as t.sum(t.o.cents)#a6dfa0
      scan orders: t.o.id, t.o.customer, t.o.cents
`},
	{`SELECT t.* FROM carts c LEFT JOIN unnest(c.tags) WITH ORDINALITY t(tag, n) ON true`, `
project t.ordinality as n, t.item as tag
  unnest c.tags as t.item t.ordinality or null
    scan carts: c.user, c.tags, c.items
`},
	{`VALUES (1), (2), (NULL)`, `
project case((row() = 1), 1, (row() = 2), 2, null::integer) as column1
  unnest generate_series(1, 3, 1) as row()
    one row
`},
	{`SELECT window_end, count(*) AS n FROM tumble(clicks, INTERVAL '1 month', 'Europe/Paris') JOIN as_of(customers) c ON c.id = visitor GROUP BY 1`, `
project count(*) as n, clicks.window_end as window_end
  aggregate by clicks.window_end: count(*)
    inner join as of on (c.id = clicks.visitor)
      windows of a month Europe/Paris
        scan clicks: clicks.visitor, clicks.seen
      scan customers: c.id, c.country
`},
}

func TestPlans(t *testing.T) {
	for _, plan := range plans {
		require.Equal(t, strings.TrimSpace(plan[1]), strings.TrimSpace(bound(t, plan[0]).Plan.String()), plan[0])
	}
}
