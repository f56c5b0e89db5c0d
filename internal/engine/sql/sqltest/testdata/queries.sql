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
SELECT k, sum(CASE WHEN b THEN 1 ELSE 0 END) / count(*) AS truncated, sum(n) / count(*) AS exact, round(avg(n), 1) AS mean, round(sum(d) / 3, 2) AS third, count(1) AS c, count(NULL) AS none FROM t1 GROUP BY k;
SELECT var_pop(n) AS a, stddev_pop(d) AS b, var_samp(f) AS c, stddev(n) AS d, var_pop(f) FILTER (WHERE k = 1) AS e, bool_and(b) AS f, bool_or(b) FILTER (WHERE n > 2) AS g, every(n > 0) AS h FROM t1;
SELECT id % 7 AS g, var_pop(n) AS a, stddev_pop(f) AS b, var_pop(DISTINCT k) AS c, min(s) AS lo, max(dt) AS hi FROM s1 GROUP BY 1;
SELECT k, min(x) AS lo, max(x) AS hi, count(DISTINCT x) AS c, sum(x) AS total, avg(x) AS mean FROM (SELECT k, CASE id % 5 WHEN 0 THEN 'NaN' WHEN 1 THEN -f * 0 ELSE f END AS x FROM t1) q GROUP BY k;
SELECT k, min(x) AS lo, max(x) AS hi, count(DISTINCT x) AS c FROM (SELECT k, CASE id % 5 WHEN 0 THEN 'NaN' WHEN 1 THEN -f * 0 ELSE f END AS x FROM s1) q GROUP BY k;
SELECT k, sum(ts - dt) AS total, avg(ts - dt) AS mean, min(ts - dt) AS lo, max(ts - dt) AS hi, count(DISTINCT n * INTERVAL '1 day') AS c FROM t1 GROUP BY k;
SELECT ts - dt AS gap, count(*) AS c FROM t1 GROUP BY 1;
SELECT a.id, b.id AS other FROM t1 a JOIN t2 b ON a.n * INTERVAL '1 day' = b.k * INTERVAL '24 hours';
SELECT k, percentile_cont(0.3) WITHIN GROUP (ORDER BY f DESC) AS a, percentile_cont(0) WITHIN GROUP (ORDER BY d) AS b, percentile_cont(1) WITHIN GROUP (ORDER BY n) FILTER (WHERE b) AS c FROM t1 GROUP BY k;
SELECT k, string_agg(s, ',' ORDER BY n DESC, id) AS a, string_agg(DISTINCT s, '') AS b, array_agg(n ORDER BY id) FILTER (WHERE b) AS c, array_agg(DISTINCT n ORDER BY n DESC) AS d FROM t1 GROUP BY k;
SELECT string_agg(s, NULL ORDER BY id) AS a, array_agg(d ORDER BY id DESC) AS b, cardinality(array_agg(ts)) AS c FROM s1;
SELECT id, sum(g) / 2 AS half FROM t1, generate_series(1, k::int) g GROUP BY id;
SELECT id, g FROM t1, generate_series(dt, dt + 70, INTERVAL '1 month') g;
SELECT id, p FROM t1, regexp_split_to_table(s, '[ab]') p;
SELECT id, e AS key, j::jsonb -> e AS value FROM t1, jsonb_object_keys(CASE WHEN jsonb_typeof(j::jsonb) = 'object' THEN j::jsonb END) e;
SELECT id, e ->> 'a' AS a, e FROM t1, jsonb_array_elements(('[' || j || ', 1]')::jsonb) e;
SELECT id, min(f) OVER w AS a, var_pop(n) OVER w AS b, avg(ts - dt) OVER w AS c, sum(1) OVER w / 2 AS d FROM t1 WINDOW w AS (PARTITION BY k ORDER BY id ROWS 2 PRECEDING);
SELECT id FROM t1 ORDER BY age(ts, dt) DESC NULLS LAST, tags, id LIMIT 5;
SELECT x / 2 AS half FROM (SELECT k::numeric AS x FROM t1 GROUP BY k UNION ALL SELECT n FROM t2) q;
SELECT sum(x) / 7 AS a FROM (SELECT 1 AS x FROM t1 UNION ALL SELECT 2 FROM t2) q;
SELECT sum(1) / 7 AS a, sum(1::bigint) / 7 AS b, sum(k::int) / 7 AS c, sum(k) / 7 AS d, sum(k::int::bigint) / 7 AS e FROM t1;
SELECT ts::timestamp AT TIME ZONE 'Asia/Tokyo' AS a, ts AT TIME ZONE 'Asia/Tokyo' AS b, ts::timestamp::text AS c FROM t1 GROUP BY ts;
SELECT k, percentile_disc(0.5) WITHIN GROUP (ORDER BY f) AS a, percentile_disc(0) WITHIN GROUP (ORDER BY s) AS b, percentile_disc(0.9) WITHIN GROUP (ORDER BY ts - dt) AS c FROM t1 GROUP BY k;
SELECT id, string_agg(s, ',') OVER w AS a, array_agg(n) OVER w AS b FROM t1 WINDOW w AS (PARTITION BY k ORDER BY id DESC ROWS 2 PRECEDING);
SELECT k, count(*) AS c FROM t1 FULL JOIN t2 USING (k) FULL JOIN t3 USING (k) GROUP BY k;
SELECT t1.id, t1.s, count(t2.id) AS c FROM t1 LEFT JOIN t2 ON t1.k = t2.k GROUP BY t1.id;
SELECT k, k + 1 AS k1, grouping(k + 1) AS g, count(DISTINCT n) AS c FROM t1 GROUP BY CUBE (k, k + 1);
SELECT k, s, b, count(*) AS c FROM t1 GROUP BY b, GROUPING SETS ((k, s), (), (), ROLLUP (s)) HAVING grouping(k) = 1 OR k > 1;
SELECT k, (SELECT count(*) FROM t2 WHERE t2.k = t1.k) AS c FROM t1 GROUP BY ROLLUP (k);
SELECT k FROM t1 GROUP BY k HAVING EXISTS (SELECT FROM t2 WHERE t2.n = max(t1.n));
SELECT k FROM t1 INTERSECT ALL SELECT k FROM t2;
SELECT k, b FROM t1 EXCEPT ALL SELECT k, b FROM s2;
SELECT n, k FROM t1 UNION SELECT d, NULL FROM t2 UNION ALL SELECT 1, '2' ORDER BY 2 DESC, 1 LIMIT 4;
SELECT k FROM t1 ORDER BY k OFFSET 2 FETCH FIRST 3 ROWS WITH TIES;
SELECT DISTINCT ON (k % 2, b) id FROM t1 ORDER BY b, k % 2, id LIMIT 3;
SELECT id, v.* FROM t1, LATERAL (VALUES ('k', k), ('n', n)) v(name, value);
SELECT id, (k, n) NOT IN (SELECT k, n FROM t2) AS x, (k, n) < (2, 3) AS y, (k, n) >= ALL (SELECT k, n FROM t3) AS z FROM t1;
SELECT id, u.* FROM t1 LEFT JOIN unnest(tags) WITH ORDINALITY u(tag, i) ON true;
SELECT id, x FROM t1 LEFT JOIN unnest(ns) x ON x > k;
SELECT unnest(tags) AS tag, count(*) AS c FROM t1 GROUP BY 1;
SELECT id, (WITH w AS (SELECT n FROM t2 WHERE t2.k = t1.k) SELECT count(*) FROM w a, w b WHERE a.n < b.n) AS c FROM t1;
SELECT * FROM (SELECT n, k, id FROM t1) t ORDER BY 2, 1, 3 LIMIT 3;
SELECT n, k FROM t1 UNION (SELECT k + 1, id FROM t2 ORDER BY 2 DESC LIMIT 2) EXCEPT SELECT n + 1, count(*) FROM t3 GROUP BY 1 ORDER BY 1, 2 LIMIT 6;
SELECT n + 1 AS z, k * 2 AS a, count(*) AS m FROM t1 GROUP BY GROUPING SETS ((1, 2), (2), ());
SELECT DISTINCT ON (3, 1) n + 1 AS z, id, k * 2 AS a FROM t1 ORDER BY 1, 3, 2;
SELECT sum(1) / 2 AS a, sum(1::bigint) / 2 AS b FROM t1;
SELECT k, (SELECT sum(t2.n + max(t1.n)) FROM t2) AS x, (SELECT count(*) FILTER (WHERE t1.b)) AS y FROM t1 GROUP BY k;
SELECT a.id, b.id AS b, x FROM t1 a, t2 b RIGHT JOIN unnest(a.ns) x ON x = b.k;
SELECT id FROM t1 a WHERE n IN (SELECT count(*) FROM t2 b WHERE b.k = a.k GROUP BY ROLLUP (b.s));
SELECT id, l.* FROM t1 a LEFT JOIN LATERAL (SELECT b.b, b.s, grouping(b.b, b.s) AS g, sum(b.n + a.n) AS t, count(DISTINCT b.n) AS c FROM t2 b JOIN t3 c ON c.k = b.k WHERE b.k < a.k GROUP BY CUBE (b.b, b.s)) l ON true;
SELECT n FROM s1 ORDER BY n DESC LIMIT 7;
SELECT s FROM s1 ORDER BY s LIMIT 40;
SELECT DISTINCT ON (k) k, d FROM t1 ORDER BY k, d NULLS FIRST;
SELECT DISTINCT ON (k) k, ts FROM t1 ORDER BY k, ts DESC NULLS LAST;

-- Parts that look alike, keys that are none, and conditions that a null can pass.
WITH p AS (SELECT 1 AS least, 'a' AS home, NULL::int AS z) SELECT a.id, b.id AS o, home, z FROM p, t1 a, t2 b WHERE a.k = b.k AND a.n >= least AND (b.n > z OR b.s > home);
WITH p AS (SELECT 1 AS x) SELECT id, x FROM t1 JOIN p ON n = x UNION ALL SELECT id, x FROM p LEFT JOIN t2 ON n = x UNION ALL SELECT id, x FROM t3 LEFT JOIN p ON n = x;
SELECT count(*) FROM (SELECT DISTINCT b.id FROM t3 a JOIN t2 b ON a.id = b.k AND a.k = b.n) x;
SELECT a.id, b.id AS o FROM t1 a LEFT JOIN t2 b ON a.k = b.k WHERE 1 IN (a.n, b.n);
SELECT a.id, b.id AS o FROM t1 a LEFT JOIN t2 b ON a.k = b.k WHERE b.n > ALL (a.ns);
SELECT a.id, x.one FROM t1 a LEFT JOIN (SELECT k, 1 AS one FROM t2) x ON a.k = x.k WHERE x.one IS NULL;
SELECT a.id, b.id AS o FROM t1 a, t2 b WHERE a.n + 0 <> 0 AND 4 / a.n = b.k;
SELECT count(*) FROM (SELECT DISTINCT b.id FROM t1 a LEFT JOIN t2 b ON b.id = a.id) x;
SELECT count(*) FROM (SELECT DISTINCT id FROM t3 WHERE k = n) x;
SELECT count(*) FROM (SELECT DISTINCT id FROM t3 WHERE k = 1) x;
SELECT id, r FROM (SELECT id, k, row_number() OVER (PARTITION BY k ORDER BY n DESC, id) AS r FROM s1) x WHERE r BETWEEN 2 AND 3 AND k > 0;
SELECT a.k, b.k AS o FROM (SELECT k, n FROM t1 GROUP BY 1, 2) a JOIN (SELECT n AS k, k AS n FROM t1 GROUP BY 1, 2) b ON b.n = a.n;
SELECT a.n FROM t1 a JOIN t1 b ON a.n = b.id UNION ALL SELECT b.n FROM t1 a JOIN t1 b ON a.n = b.id;
SELECT x, count(*) FROM (SELECT k AS x, n AS y FROM t1 UNION ALL SELECT k, n FROM t2) u GROUP BY 1 UNION ALL SELECT x, count(*) FROM (SELECT k AS x, n AS y FROM t1 UNION ALL SELECT n, k FROM t2) u GROUP BY 1;

-- Windows and joins in time, one after another.
SELECT * FROM (SELECT window_start, k, c, row_number() OVER (PARTITION BY window_start ORDER BY c DESC, k) AS place FROM (
  SELECT window_start, k, count(*) AS c FROM {{hop(e1, INTERVAL '1 hour', INTERVAL '20 minutes')}{windows_of_e1('1 hour', '20 minutes')}} GROUP BY 1, 2) counts) ranked WHERE place <= 2;
SELECT * FROM (SELECT window_end, id, row_number() OVER (PARTITION BY window_end ORDER BY n DESC, id) AS place FROM {{tumble(e1, INTERVAL '1 hour')}{windows_of_e1('1 hour', '1 hour')}}) ranked WHERE place = 1;
SELECT window_start, a.c, b.c AS other FROM (SELECT window_start, count(*) AS c FROM {{tumble(e1, INTERVAL '1 hour')}{windows_of_e1('1 hour', '1 hour')}} GROUP BY 1) a
  FULL JOIN (SELECT window_start, count(n) AS c FROM {{tumble(e2, INTERVAL '1 hour')}{windows_of_e2('1 hour', '1 hour')}} GROUP BY 1) b USING (window_start);
SELECT window_start, sum(count(*)) OVER (ORDER BY window_start) AS so_far FROM {{tumble(e1, INTERVAL '1 hour')}{windows_of_e1('1 hour', '1 hour')}} GROUP BY 1;
SELECT id FROM e1 a WHERE NOT EXISTS (SELECT FROM e2 b WHERE b.k = a.k AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '1 hour');
SELECT a.id, b.id AS second, c.id AS third FROM e1 a JOIN e2 b ON b.ts BETWEEN a.ts AND a.ts + INTERVAL '1 hour' LEFT JOIN e1 c ON c.k = a.k AND c.ts > b.ts AND c.ts <= a.ts + INTERVAL '1 hour';

-- Intervals and arrays as values.
SELECT k, max(ts) - min(ts) AS span, sum(ts - TIMESTAMPTZ '2024-03-01') AS total FROM t1 GROUP BY k;
SELECT DISTINCT tags, ns FROM t1 UNION SELECT tags, ns FROM s2;
SELECT a.id, b.id AS other FROM t1 a JOIN t2 b ON a.tags = b.tags;

-- A float of the outer row is read again behind each grouping, which would lose the sign of a zero.
SELECT id, (SELECT count(*) FROM t2 b WHERE b.f < a.f) AS below FROM t1 a;
SELECT id, (SELECT max(g.c + a.f) FROM (SELECT k, count(*) AS c FROM t2 b WHERE b.f <= a.f GROUP BY k HAVING count(*) > a.f) g) AS most FROM s1 a;
SELECT a.id, g.f, g.c FROM t1 a LEFT JOIN LATERAL (SELECT a.f, count(DISTINCT b.n) + sum(DISTINCT b.k) AS c FROM t2 b WHERE b.f > a.f GROUP BY a.f, b.b) g ON true;
SELECT id FROM t1 a WHERE k NOT IN (SELECT k FROM t2 b WHERE b.f > a.f EXCEPT SELECT k FROM t3 c WHERE c.f < a.f);
SELECT a.id, j.x, j.y FROM t1 a, LATERAL (SELECT x.k AS x, y.k AS y FROM (SELECT DISTINCT k FROM t2 WHERE f > a.f) x FULL JOIN (SELECT DISTINCT k FROM t3 WHERE f < a.f) y ON x.k = y.k) j;
SELECT id, (SELECT count(*) FROM (SELECT DISTINCT k FROM t2 WHERE f > a.f) x JOIN (SELECT sum(n) AS n FROM t3 WHERE f < a.f) y ON x.k < y.n) AS c FROM t1 a;
SELECT a.id, b.id AS other, (a.z)::text AS mine, (b.z)::text AS theirs FROM (SELECT id, f * 0 AS z FROM t1) a JOIN (SELECT id, f * 0 AS z FROM t2) b USING (z);
SELECT id, (SELECT min(a.z::text || b.k) FROM t2 b) AS signed FROM (SELECT id, f * 0 AS z FROM t1) a;
