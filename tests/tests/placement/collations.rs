//! What routing by text relies on: within a collation's alphabet, the server tells apart whatever Rhumb does.

use std::collections::HashMap;

use mysql_async::prelude::Queryable;
use rhumb_planner::Alphabet;
use rhumb_tests::Flavour;

use crate::SHOP;
use crate::pair::texts;

/// Each printable ASCII character, each pair of them, and each Chinese character.
fn samples(alphabet: Alphabet) -> Vec<String> {
    let letters: Vec<char> =
        (' '..='~').chain('\u{4E00}'..='\u{9FFF}').filter(|&letter| alphabet.has(letter)).collect();
    let ascii = || letters.iter().filter(|letter| letter.is_ascii());
    let pairs = ascii().flat_map(|first| ascii().map(move |second| format!("{first}{second}")));
    letters.iter().map(char::to_string).chain(pairs).chain([String::new()]).collect()
}

#[tokio::test]
async fn texts_of_an_alphabet_are_equal_only_up_to_case_and_trailing_spaces() {
    let cluster = SHOP.get().await;
    let mut server = cluster.primary("b").connect_as_admin().await.unwrap();
    let listing = match cluster.flavour() {
        Flavour::MariaDb => "SELECT full_collation_name FROM information_schema.collation_character_set_applicability",
        Flavour::MySql => "SELECT collation_name FROM information_schema.collations",
    };
    let mut collations = texts(&mut server, listing).await;
    collations.retain(|collation| collation != "binary" && Alphabet::of(Some(collation)).has('a'));
    assert!(collations.len() > 12, "{collations:?}");
    for collation in collations {
        let (alphabet, charset) = (Alphabet::of(Some(&collation)), collation.split('_').next().unwrap());
        let samples = samples(alphabet);
        let sql = format!(
            "SELECT DENSE_RANK() OVER (ORDER BY CONVERT(text USING {charset}) COLLATE `{collation}`), text \
             FROM JSON_TABLE(?, '$[*]' COLUMNS (text VARCHAR(2) CHARSET utf8mb4 PATH '$')) AS samples"
        );
        let ranked: Vec<(u32, String)> = server.exec(sql, (serde_json::to_string(&samples).unwrap(),)).await.unwrap();
        assert_eq!(ranked.len(), samples.len());
        let mut first_of_rank = HashMap::new();
        for (rank, text) in ranked {
            let text = text.trim_end_matches(' ');
            let text = if alphabet.ignores_case { text.to_ascii_lowercase() } else { text.to_owned() };
            assert_eq!(*first_of_rank.entry(rank).or_insert_with(|| text.clone()), text, "equal under {collation}");
        }
    }
}
