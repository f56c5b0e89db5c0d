-- Forms that the generator does not make.
SELECT * FROM t1;
SELECT k, a.id, b.id AS other FROM t1 a FULL JOIN t2 b USING (k);
SELECT * FROM (SELECT id, k FROM t1) a NATURAL LEFT JOIN (SELECT k, n FROM t3) b;
SELECT a.id, b.id AS other, c.s FROM t1 a, t2 b, s1 c WHERE c.k = b.k AND c.id = a.id;
SELECT t1.id, t1.s, count(t2.id) FROM t1 LEFT JOIN t2 ON t2.k = t1.k GROUP BY t1.id;
SELECT k + 1 AS next, count(*) FROM t1 GROUP BY next;
SELECT id FROM t1 ORDER BY n + k DESC, id LIMIT 3;
SELECT DISTINCT ON (k) id, s FROM t1 ORDER BY k, d DESC, id;
SELECT id, v.name FROM t1 JOIN (VALUES (0, 'none'), (1, 'one'), (NULL, 'unknown')) v(k, name) ON v.k = t1.k;
SELECT id, unnest(tags) AS tag FROM t1;
SELECT tag, count(*) FROM t2, unnest(tags) tag GROUP BY tag;
SELECT 1 AS one, (SELECT count(*) FROM t1) AS rows;
SELECT count(*), sum(n), min(s) FROM t1 WHERE false;
SELECT id, (SELECT sum(a.n + b.n) FROM t2 b WHERE b.k <> a.k) AS total FROM t1 a;
WITH a AS (SELECT k, sum(n) AS n FROM t1 GROUP BY k), b AS (SELECT max(n) AS n FROM a) SELECT a.k FROM a JOIN b USING (n);
SELECT id, sum(n) OVER w AS total, lag(s) OVER w AS previous FROM t1 WINDOW w AS (PARTITION BY k ORDER BY id);

-- A guard keeps a row from failing.
SELECT id, CASE WHEN n <> 0 THEN (SELECT 10 / a.n + count(*) FROM t2 b WHERE b.k = a.k) END AS share FROM t1 a;
SELECT k, sum(12 / n) FILTER (WHERE n <> 0) AS total FROM t1 GROUP BY k;
SELECT k, 100 / count(*) AS share FROM t1 GROUP BY k;

-- Sessions and the as-of join.
{{SELECT k, window_start, window_end, count(*) FROM session(e1, INTERVAL '45 minutes') GROUP BY k, window_start, window_end}{
SELECT k, min(ts), max(ts) + INTERVAL '45 minutes', count(*) FROM (
  SELECT *, count(*) FILTER (WHERE starts) OVER (PARTITION BY k ORDER BY ts) AS session FROM (
    SELECT k, ts, ts - lag(ts) OVER (PARTITION BY k ORDER BY ts) >= INTERVAL '45 minutes' AS starts FROM e1) gaps) numbered GROUP BY k, session}};
SELECT a.id, b.ts FROM e1 a LEFT JOIN {{as_of(e2) b ON b.k = a.k}{LATERAL (SELECT ts FROM e2 WHERE k = a.k AND ts <= a.ts ORDER BY ts DESC LIMIT 1) b ON true}};
SELECT DISTINCT ON (1) a1.n AS c1 FROM s1 a1 GROUP BY a1.f, a1.n ORDER BY 1;

-- Window functions.
SELECT id, row_number() OVER w a, ntile(3) OVER w b, lag(s) OVER w c, lead(d,2,1.5) OVER w e, lag(tags,1) OVER w g, lag(id,-1,k) OVER w h, first_value(ts) OVER w i, nth_value(dt,2) OVER w j FROM t1 WINDOW w AS (PARTITION BY k ORDER BY n, id);
SELECT id, sum(d) OVER w a, avg(n) OVER w b, min(s) OVER w c, max(f) OVER w e, count(*) OVER w g, count(s) FILTER (WHERE b) OVER w h, last_value(b) OVER w i, stddev(n) OVER w j, var_pop(d) OVER w l, bool_and(b) OVER w m, sum(f) OVER w p FROM t1 WINDOW w AS (ORDER BY n, id ROWS 2 PRECEDING);
SELECT id, sum(d) OVER w a, avg(n) OVER w b, min(s) OVER w c, max(f) OVER w e, count(*) OVER w g, count(s) FILTER (WHERE b) OVER w h, last_value(b) OVER w i, stddev(n) OVER w j, var_pop(d) OVER w l, bool_and(b) OVER w m, sum(f) OVER w p FROM t1 WINDOW w AS (ORDER BY n, id ROWS BETWEEN UNBOUNDED PRECEDING AND 2 PRECEDING);
SELECT id, count(*) OVER (w RANGE 1.255 PRECEDING) a, sum(id) OVER (w RANGE BETWEEN 1.255 FOLLOWING AND UNBOUNDED FOLLOWING) b, max(id) OVER (w RANGE BETWEEN UNBOUNDED PRECEDING AND 1.255 PRECEDING) c, min(id) OVER (w RANGE BETWEEN CURRENT ROW AND 1.255 FOLLOWING) e FROM t2 WINDOW w AS (ORDER BY d DESC);
SELECT id, count(*) OVER (w RANGE 1.5 PRECEDING) a, sum(id) OVER (w RANGE BETWEEN 1.5 FOLLOWING AND UNBOUNDED FOLLOWING) b, max(id) OVER (w RANGE BETWEEN UNBOUNDED PRECEDING AND 1.5 PRECEDING) c, min(id) OVER (w RANGE BETWEEN CURRENT ROW AND 1.5 FOLLOWING) e FROM t2 WINDOW w AS (ORDER BY f DESC);
SELECT id, count(*) OVER (w RANGE INTERVAL '36 hours' PRECEDING) a, sum(id) OVER (w RANGE BETWEEN INTERVAL '36 hours' FOLLOWING AND UNBOUNDED FOLLOWING) b, max(id) OVER (w RANGE BETWEEN UNBOUNDED PRECEDING AND INTERVAL '36 hours' PRECEDING) c, min(id) OVER (w RANGE BETWEEN CURRENT ROW AND INTERVAL '36 hours' FOLLOWING) e FROM t2 WINDOW w AS (ORDER BY dt DESC);
SELECT k, n, rank() OVER w a, dense_rank() OVER w b, percent_rank() OVER w c, cume_dist() OVER w e, sum(n) OVER w g, count(*) OVER (w GROUPS BETWEEN 1 PRECEDING AND 2 FOLLOWING) h FROM s2 WINDOW w AS (PARTITION BY k ORDER BY n);
SELECT id, n FROM t1 ORDER BY n FETCH FIRST 3 ROWS WITH TIES;
SELECT id, n - lag(n) OVER w a, avg(n) OVER (w ROWS 4 PRECEDING) b, row_number() OVER w c, first_value(s) OVER w e, max(s) OVER w g, sum(d) OVER w h FROM e1 WINDOW w AS (PARTITION BY k ORDER BY ts, id);
SELECT id, rank() OVER w a, dense_rank() OVER w b, count(*) OVER (w RANGE INTERVAL '30 minutes' PRECEDING) c, min(f) OVER (w GROUPS 2 PRECEDING) e FROM e1 WINDOW w AS (ORDER BY ts);
SELECT window_start, c, lag(c) OVER (ORDER BY window_start) a, sum(c) OVER (ORDER BY window_start RANGE INTERVAL '2 hours' PRECEDING) b FROM (SELECT window_start, count(*) c FROM {{tumble(e1, INTERVAL '1 hour')}{windows_of_e1('1 hour', '1 hour')}} GROUP BY 1) x;
SELECT t, count(*) OVER (ORDER BY t RANGE BETWEEN INTERVAL '2 days' PRECEDING AND INTERVAL '1 day' FOLLOWING) c FROM (SELECT TIMESTAMPTZ '2262-04-01 00:00:00Z' + id * INTERVAL '1 day' t FROM t1) x;
SELECT id, count(*) OVER (ORDER BY x RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING) a, sum(id) OVER (ORDER BY x DESC RANGE BETWEEN 1 FOLLOWING AND 2 FOLLOWING) b FROM (SELECT id, CASE id % 7 WHEN 0 THEN 'NaN'::float8 WHEN 1 THEN 'Infinity' WHEN 2 THEN '-Infinity' ELSE f END x FROM t1) y;
SELECT id, count(*) OVER (ORDER BY x RANGE BETWEEN 5 PRECEDING AND 5 FOLLOWING) a FROM (SELECT id, (CASE id % 3 WHEN 0 THEN 99999999999999999999999999999999999999 WHEN 1 THEN -99999999999999999999999999999999999999 ELSE 0 END)::numeric(38,0) x FROM t1) y;
SELECT id, string_agg(s, ',') OVER w a, array_agg(n) OVER w b FROM t1 WINDOW w AS (PARTITION BY k ORDER BY id DESC ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING);
SELECT id, string_agg(s, ',') FILTER (WHERE b) OVER w a, array_agg(n) OVER w b FROM e1 WINDOW w AS (PARTITION BY k ORDER BY ts, id ROWS 3 PRECEDING);
-- Correlation through each operator, three-valued logic, and guards around subqueries.
SELECT id FROM t1 a WHERE NOT EXISTS (SELECT FROM t2 b WHERE b.k = a.k AND b.n <> a.n);
SELECT id FROM t1 a WHERE EXISTS (SELECT FROM t2 b WHERE b.f < a.f);
SELECT id, EXISTS (SELECT FROM t2 b WHERE a.b) AS e, EXISTS (SELECT FROM t2 b WHERE b.k IS NOT DISTINCT FROM a.k) AS u FROM t1 a;
SELECT id, n IN (SELECT n FROM t2) AS x, n NOT IN (SELECT n FROM t2 b WHERE b.k = a.k) AS y FROM t1 a;
SELECT id, n NOT IN (SELECT n FROM t2 b WHERE b.k < a.k) AS y FROM t1 a;
SELECT id, (n, k) IN (SELECT n, k FROM t2) AS x, (n, k) NOT IN (SELECT n, k FROM t3 b WHERE b.s = a.s) AS y FROM t1 a;
SELECT id, n > ALL (SELECT n FROM t2 b WHERE b.k = a.k) AS x, d <= ANY (SELECT d FROM t2 WHERE k = 1) AS y, s = ALL (SELECT s FROM t2 b WHERE b.k = a.k) AS z, f <> ALL (SELECT n FROM t3) AS w FROM t1 a;
SELECT id, s LIKE ANY (SELECT s FROM t2 b WHERE b.k = a.k) AS x FROM t1 a;
SELECT id, 1 IN (SELECT n FROM t2 b WHERE b.k = a.k) AS x, NULL::int IN (SELECT n FROM t2 WHERE k = 1) AS y, n IN (SELECT 1 FROM t2 WHERE k = 1) AS z, n IN (SELECT a.k FROM t2) AS w FROM t1 a;
SELECT id, (SELECT count(*) + a.n FROM t2 b WHERE b.k = a.k HAVING count(*) < 2) AS c FROM t1 a;
SELECT id, (SELECT s FROM t2 b WHERE b.k = a.k ORDER BY n, id LIMIT 1) AS c, (SELECT tags FROM t2 b WHERE b.n > a.n ORDER BY id LIMIT 1) AS e FROM t1 a;
SELECT id, CASE WHEN (SELECT count(*) FROM t2 b WHERE b.k = a.k) < 2 THEN (SELECT f FROM t2 b WHERE b.k = a.k) END AS c FROM t1 a;
SELECT id FROM t1 a WHERE EXISTS (SELECT FROM t2 b WHERE b.k = a.k AND EXISTS (SELECT FROM t3 c WHERE c.n = b.n AND c.k <> a.n));
SELECT id, (SELECT max((SELECT count(*) FROM t3 c WHERE c.n = b.n AND c.k < a.k)) FROM t2 b WHERE b.k = a.k) AS c FROM t1 a;
SELECT id, (SELECT sum(c) FROM (SELECT count(*) AS c FROM t2 b WHERE b.k = a.k UNION ALL SELECT n FROM t3 WHERE n > a.n UNION ALL SELECT 1) u) AS c FROM t1 a;
SELECT id, (SELECT count(*) FROM (SELECT n FROM t2 WHERE k = a.k EXCEPT SELECT n FROM t3 WHERE k = a.k) u) AS c FROM t1 a;
SELECT id, (SELECT sum(r) FROM (SELECT rank() OVER (ORDER BY n) AS r FROM t2 WHERE k = a.k) u) AS c FROM t1 a;
SELECT id, (SELECT count(c.id) + 100 * count(*) FROM t2 b LEFT JOIN t3 c ON c.k = b.k AND c.n = a.n WHERE b.k = a.k) AS c FROM t1 a;
SELECT id, (SELECT count(c.id) + 100 * count(b.id) FROM (SELECT * FROM t2 WHERE k = a.k) b FULL JOIN (SELECT * FROM t3 WHERE k < a.n) c ON c.n = b.n) AS c FROM t1 a;
SELECT id, (SELECT count(*) FROM unnest(a.tags) t WHERE t > 'a') AS c FROM t1 a;
SELECT id FROM t1 a WHERE EXISTS (SELECT FROM t2 b WHERE b.k = ANY (a.ns));
SELECT id FROM t1 a WHERE k IN (SELECT unnest(ns) FROM t2 b WHERE b.n = a.n);
SELECT a.id, x.* FROM t1 a LEFT JOIN LATERAL (SELECT id AS other, a.n + 1 AS m, 5 AS five FROM t2 b WHERE b.n > a.n) x ON other > a.id;
SELECT a.id, x.* FROM t1 a LEFT JOIN LATERAL (SELECT count(*) AS c FROM t2 b WHERE b.k = a.k) x ON c < 2;
SELECT a.id, x.*, y.* FROM t1 a, LATERAL (SELECT a.n + 1 AS m WHERE a.b) x, LATERAL (SELECT m * 2 AS z) y;
SELECT a.id, t FROM t1 a LEFT JOIN LATERAL unnest(a.tags) t ON t > 'a';
SELECT a.id, v.x FROM t1 a, LATERAL (VALUES (a.n), (a.k)) v(x);
SELECT a.id, b.id AS o FROM t1 a LEFT JOIN t2 b ON a.b;
SELECT a.n, b.n AS o FROM s2 a RIGHT JOIN s2 b ON a.k < b.k OR a.n = b.n;
SELECT a.id, b.id AS o FROM t1 a FULL JOIN t2 b ON a.k = b.k AND a.n > 1 AND b.n < 3;
SELECT a.id, b.id AS o FROM t1 a FULL JOIN t2 b ON a.k = b.k AND a.n > b.n;
SELECT a.id, b.id AS o FROM t1 a FULL JOIN t2 b ON a.k = b.k AND EXISTS (SELECT FROM t3 c WHERE c.n = a.n AND c.k = b.n);
SELECT a.id, b.id AS o FROM t1 a LEFT JOIN t2 b ON b.n = (SELECT max(n) FROM t3 c WHERE c.k = a.k);
SELECT k, sum(DISTINCT n) AS a, avg(DISTINCT d) AS b, count(DISTINCT s) AS c, count(*) AS e, sum(DISTINCT n) FILTER (WHERE b) AS f FROM t1 GROUP BY k;
SELECT sum(DISTINCT n) AS a, sum(DISTINCT k) AS b, max(DISTINCT s) AS c FROM t1;
SELECT k, sum(n) AS total FROM t1 a GROUP BY k HAVING sum(n) > (SELECT min(n) FROM t2 b WHERE b.k = a.k AND b.n < max(a.n));
SELECT id FROM t1 a ORDER BY (SELECT count(*) FROM t2 b WHERE b.k = a.k), id LIMIT 3;
SELECT id FROM t1 a WHERE n <> 0 AND EXISTS (SELECT FROM t2 b WHERE b.k = 6 / a.n);
SELECT id FROM t1 a WHERE n = 0 OR 6 / n IN (SELECT k FROM t2);
SELECT id, CASE WHEN n <> 0 THEN (SELECT sum(b.k / a.n) FROM t2 b) END AS c FROM t1 a;
SELECT id, (SELECT sum(12 / b.n) FROM t2 b WHERE b.n = a.n) AS c FROM t1 a WHERE n <> 0;
SELECT id, (SELECT count(*) FROM t2 b WHERE a.n <> 0 AND b.k = 6 / a.n) AS c FROM t1 a;
SELECT id, 100 / (SELECT count(*) FROM t1 b WHERE b.id <= a.id) AS c FROM t1 a;
SELECT a.id, b.id AS o FROM t1 a LEFT JOIN (SELECT * FROM t2 WHERE n <> 0) b ON a.n = b.n AND 6 / a.n > 1;
WITH w AS (SELECT k, sum(n) AS n FROM t1 GROUP BY k) SELECT k FROM w WHERE n = (SELECT max(n) FROM w) OR k IN (SELECT n FROM w x WHERE x.k > w.k);
SELECT id, (SELECT (SELECT a.n + b.n) FROM t2 b WHERE b.id = a.id) AS c, (SELECT a.n) AS e, (SELECT a.n WHERE a.b) AS f FROM t1 a;
{{SELECT window_start, sum(DISTINCT n) AS a, count(*) AS b FROM tumble(e1, INTERVAL '1 hour') GROUP BY 1}{SELECT window_start, sum(DISTINCT n), count(*) FROM windows_of_e1('1 hour', '1 hour') GROUP BY 1}};
SELECT id, (SELECT max(r) FROM (SELECT row_number() OVER (ORDER BY id) AS r FROM t2 b WHERE b.n * INTERVAL '12 hours' < a.i) z) AS c, (SELECT id FROM t2 b WHERE b.n * INTERVAL '12 hours' < a.i ORDER BY id LIMIT 1) AS e FROM (SELECT id, CASE WHEN id % 2 = 0 THEN INTERVAL '1 day' ELSE INTERVAL '24 hours' END AS i FROM t1) a;
SELECT id FROM t1 WHERE INTERVAL '1 day' * (id % 2) IN (SELECT CASE WHEN id % 2 = 0 THEN INTERVAL '1 day' ELSE INTERVAL '24 hours' END FROM t2);
SELECT id FROM t1 WHERE (n, k) NOT IN (SELECT n, k FROM t2 WHERE id < 3);
SELECT id, (SELECT tags FROM s1 WHERE s1.id = a.id) AS c FROM t1 a;
