CREATE TABLE daily AS SELECT day, kind, count(*) AS events FROM events GROUP BY day, kind;
