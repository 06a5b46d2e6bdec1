<?php

declare(strict_types=1);

$name = getenv('RHUMB_DATABASE');
$address = 'mysql:host=127.0.0.1;port=' . getenv('RHUMB_PORT') . ";dbname=$name;charset=utf8mb4";
$statements = fn (string $file): array => array_filter(explode(";\n", file_get_contents(__DIR__ . "/../$file")));
$same = function (mixed $got, mixed $expected, string $what): void {
    if ($got !== $expected) {
        throw new Exception("$what gave " . substr(var_export($got, true), 0, 4000));
    }
};

$moment = '2024-02-29 13:14:15.123456';
$sample = [
    -128, 1, -32768, -8388608, -2147483648, PHP_INT_MIN, '18446744073709551615',
    '12345678901234567890.0123456789', 1.5, 0.25, 258,
    '2024-02-29', '100:00:00.000005', $moment, $moment, '2024',
    'ab', "it's \\ 订单 😀", str_repeat('x', 70000), "\x00\xff'\\", "\x80\x00", str_repeat("\x00'\xff", 25600),
    'large', 'a,c', '{"a": [1, 2]}', hex2bin('000000000101000000000000000000f03f0000000000000040'),
];

foreach (['emulated' => true, 'native' => false] as $mode => $emulates) {
    $pdo = new PDO($address, $name, $name, [PDO::ATTR_EMULATE_PREPARES => $emulates]);
    $run = function (string $sql, mixed ...$values) use ($pdo): PDOStatement {
        $statement = $pdo->prepare($sql);
        foreach ($values as $at => $value) {
            $isBytes = is_string($value) && !preg_match('//u', $value);
            $type = is_int($value) ? PDO::PARAM_INT : ($isBytes ? PDO::PARAM_LOB : PDO::PARAM_STR);
            $statement->bindValue($at + 1, $value, $type);
        }
        $statement->execute();
        return $statement;
    };
    $rows = fn (string $sql, mixed ...$values): array => $run($sql, ...$values)->fetchAll(PDO::FETCH_NUM);
    array_map($pdo->exec(...), $statements('schema.sql'));

    $run('INSERT INTO customers (name) VALUES (?)', 'Ann');
    $key = (int) $pdo->lastInsertId();
    $same($run('UPDATE customers SET name = ? WHERE id = ?', 'Anne', $key)->rowCount(), 1, 'UPDATE');
    $same($rows('SELECT id, name FROM customers WHERE name = ?', 'Anne'), [[$key, 'Anne']], 'SELECT');
    $same($run('DELETE FROM customers WHERE id = ?', $key)->rowCount(), 1, 'DELETE');

    $pdo->beginTransaction();
    $run('INSERT INTO customers (name) VALUES (?)' . str_repeat(', (?)', 9), ...array_fill(0, 10, 'batch'));
    $key = (int) $pdo->lastInsertId();
    $orders = array_map(fn (int $amount): array => [$key + $amount, $amount], range(0, 9));
    array_map($pdo->prepare('INSERT INTO orders (customer_id, amount) VALUES (?, ?)')->execute(...), $orders);
    $same($pdo->inTransaction(), true, 'inTransaction');
    $pdo->commit();
    $pdo->beginTransaction();
    $same($pdo->exec('DELETE FROM orders'), 10, 'DELETE of all');
    $pdo->rollBack();
    $page = $rows('SELECT customer_id, amount FROM orders ORDER BY amount LIMIT ?, ?', 3, 4);
    $same($page, array_slice($orders, 3, 4), 'the page');
    $same($rows('SELECT COUNT(*) FROM orders'), [[10]], 'the count');
    $same($run('SELECT amount FROM orders')->getColumnMeta(0)['table'], 'orders', 'the metadata');

    $empty = array_fill(0, count($sample), null);
    $insert = 'INSERT INTO samples VALUES (?' . str_repeat(', ?', count($sample)) . ')';
    foreach (range(1, 5) as $id) {
        $run($insert, $id, ...($id < 5 ? $sample : $empty));
    }
    foreach ($statements('sample_reads.sql') as $read) {
        $same(array_map(fn (array $row): array => array_slice($row, 1), $rows($read)), [$sample, $empty], $read);
    }
    echo "PDO with $mode prepares passed\n";
}
