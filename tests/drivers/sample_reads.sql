SELECT /* relayed */ * FROM samples WHERE id IN (1, 5) ORDER BY id;
SELECT /* merged */ * FROM samples WHERE id >= 4 ORDER BY id;
SELECT /* gathered */ a.* FROM samples a JOIN samples b ON a.id = b.id + 2 WHERE b.id IN (1, 3) ORDER BY a.id;
