//! CALL on a hinted shard.

use mysql_async::prelude::Queryable;
use rhumb_tests::differential::Case;

use crate::SHOP;

const PROCEDURES: [&str; 5] = [
    "results(IN who BIGINT) BEGIN SELECT name FROM users WHERE user_id = who; SELECT 1 FROM DUAL WHERE FALSE;
        SELECT id FROM orders WHERE user_id = who; UPDATE users SET balance = 0 WHERE user_id = who; END",
    "outputs(IN who BIGINT, OUT total DECIMAL(12, 2), INOUT calls INT) BEGIN
        SELECT SUM(amount) INTO total FROM orders WHERE user_id = who; SET calls = calls + 1, @inside = 'set';
        DO LAST_INSERT_ID(12); END",
    "fails() BEGIN SELECT 1; DELETE FROM users WHERE user_id = 70; SIGNAL SQLSTATE '45000'; END",
    "commits() BEGIN START TRANSACTION; DELETE FROM orders WHERE user_id = 70; COMMIT; END",
    "begins() BEGIN START TRANSACTION; DELETE FROM users WHERE user_id = 70; END",
];

/// The comments name the tables whose rows are compared afterwards.
const CASES: [&str; 8] = [
    "CALL results({70}) /* UPDATE users */ ;; SELECT ROW_COUNT()",
    "SET @calls = 1 ;; CALL shop.outputs({70}, @total, @calls) ;; SELECT @total, @calls, @inside, LAST_INSERT_ID() FROM users WHERE user_id = 7",
    "PREPARE s FROM 'CALL outputs(?, ?, ?)' ;; SET @who = 70, @calls = 5 ;; EXECUTE s USING @who, @total, @calls ;; SELECT @total, @calls",
    "BEGIN ;; CALL results(70) ;; UPDATE users SET balance = 1 WHERE user_id = 7 ;; ROLLBACK",
    "BEGIN ;; UPDATE users SET balance = 1 WHERE user_id = 70 ;; CALL commits /* orders */ ;; ROLLBACK",
    "CALL fails() /* DELETE users */ ;; CALL nothing() ;; CALL results() ;; SELECT 1",
    "CALL begins() /* DELETE users */ !! left a transaction open ;; CALL  results(70) !! pin a shard ;; CALL mysql.results(1) !! Access denied",
    "BEGIN ;; UPDATE users SET balance = 1 WHERE user_id = 7 ;; CALL commits() /* orders */ !! another group ;; COMMIT",
];

#[tokio::test]
async fn procedures_answer_as_on_one_server() {
    let shop = SHOP.get().await;
    for mut server in [shop.cluster().shard(70).await, shop.reference().await] {
        for procedure in PROCEDURES {
            server.query_drop(format!("CREATE PROCEDURE {procedure}")).await.unwrap();
        }
    }
    // A CALL with two spaces after it gets no hint.
    let hinted = |case: &str| case.replace("CALL  ", "call ").replace("CALL ", "/*rhumb:shard=70*/ CALL ");
    shop.run_cases(CASES.map(|case| Case::parse(&hinted(case)))).await.assert_all_same();

    let mut outputs = Vec::new();
    for mut client in [shop.cluster().client_of("shop:70").await, shop.reference().await] {
        let row: Option<(String, i32)> = client.exec_first("CALL outputs(?, ?, ?)", (70, 0, 41)).await.unwrap();
        outputs.push(row.unwrap());
    }
    assert_eq!((&outputs[0], outputs[0].1), (&outputs[1], 42));
}
