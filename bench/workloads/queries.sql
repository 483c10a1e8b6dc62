CREATE TABLE item(id INTEGER PRIMARY KEY, name TEXT, size INTEGER);
WITH RECURSIVE counter(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < 20000)
INSERT INTO item SELECT n, printf('item %x', n * 2654435761 % 100003), n * 7919 % 1000 FROM counter;
CREATE INDEX by_name ON item(name);
SELECT count(*), sum(a.size * b.size) FROM item a JOIN item b ON a.name = b.name;
SELECT size, count(*), max(upper(name)) FROM item WHERE name LIKE '%a%' GROUP BY size ORDER BY 2 DESC LIMIT 3;
