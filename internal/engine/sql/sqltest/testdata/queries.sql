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
