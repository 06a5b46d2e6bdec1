//! Tables, empty at first, for what the sample's lack.

use rhumb_tests::differential::sample::Spread::{Broadcast, ByUserId, NoRule};
use rhumb_tests::differential::sample::Table;

pub static TABLES: [Table; 9] = [SPECIMENS, LEDGER, HEAP, STAMPS, OWNERS, PETS, TOYS, IMPORTS, SERIALS];

const SPECIMENS: Table = Table::empty(
    "specimens",
    ByUserId,
    &[
        ("user_id", "BIGINT NOT NULL"),
        ("id", "VARBINARY(8) NOT NULL DEFAULT ''"),
        ("tiny", "TINYINT"),
        ("huge", "BIGINT UNSIGNED"),
        ("exact", "DECIMAL(65,30)"),
        ("single", "FLOAT"),
        ("wide", "DOUBLE"),
        ("bits", "BIT(64)"),
        ("day", "DATE"),
        ("moment", "DATETIME(6)"),
        ("instant", "TIMESTAMP(6) NULL"),
        ("span", "TIME(6)"),
        ("born", "YEAR"),
        ("padded", "CHAR(4)"),
        ("fixed", "BINARY(4)"),
        ("chinese", "VARCHAR(8) CHARACTER SET gbk"),
        ("western", "VARCHAR(8) CHARACTER SET latin1"),
        ("greek", "VARCHAR(8) CHARACTER SET greek"),
        ("sixteen", "VARCHAR(8) CHARACTER SET utf16"),
        ("story", "MEDIUMTEXT"),
        ("image", "MEDIUMBLOB"),
        ("choice", "ENUM('2', '1', '', 'it''s')"),
        ("choices", "SET('4', '1', 'c')"),
        ("document", "JSON"),
        ("shape", "GEOMETRY"),
    ],
    "PRIMARY KEY (user_id, id)",
);

/// Columns that the server fills.
const LEDGER: Table = Table::empty(
    "ledger",
    ByUserId,
    &[
        ("id", "INT NOT NULL AUTO_INCREMENT"),
        ("hidden", "INT INVISIBLE DEFAULT 3"),
        ("amount", "INT NOT NULL DEFAULT 5"),
        ("user_id", "INT NOT NULL"),
        ("total", "BIGINT AS (amount + user_id) STORED"),
        ("twice", "BIGINT AS (amount * 2) VIRTUAL"),
        ("next", "INT DEFAULT (amount + 1)"),
        ("code", "VARCHAR(4)"),
        ("touched", "TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6)"),
    ],
    "PRIMARY KEY (id, user_id), UNIQUE KEY one_code (user_id, code), CONSTRAINT modest CHECK (amount < 1000)",
);

const HEAP: Table = Table::empty("heap", ByUserId, &[("user_id", "VARCHAR(8)"), ("n", "INT")], "KEY (n)");

const OWNERS: Table = Table::empty(
    "owners",
    ByUserId,
    &[("user_id", "INT NOT NULL"), ("n", "INT"), ("stamp", "INT")],
    "PRIMARY KEY (user_id), CONSTRAINT stamped FOREIGN KEY (stamp) REFERENCES stamps (id)",
);

const PETS: Table = Table::empty(
    "pets",
    ByUserId,
    &[("user_id", "INT NOT NULL"), ("pet", "INT NOT NULL"), ("n", "INT"), ("mother", "INT")],
    "PRIMARY KEY (user_id, pet), CONSTRAINT owned FOREIGN KEY (user_id) REFERENCES owners (user_id), \
     CONSTRAINT born FOREIGN KEY (user_id, mother) REFERENCES pets (user_id, pet)",
);

const TOYS: Table = Table::empty(
    "toys",
    ByUserId,
    &[("user_id", "INT NOT NULL"), ("toy", "INT NOT NULL"), ("pet", "INT"), ("n", "INT"), ("edits", "INT DEFAULT 0")],
    "PRIMARY KEY (user_id, toy), \
     CONSTRAINT chewed FOREIGN KEY (user_id, pet) REFERENCES pets (user_id, pet) ON DELETE CASCADE ON UPDATE CASCADE",
)
.with_triggers(&[
    "doubles BEFORE INSERT ON toys FOR EACH ROW SET NEW.n = NEW.n * 2",
    "counts BEFORE UPDATE ON toys FOR EACH ROW SET NEW.edits = NEW.edits + 1",
    "records AFTER UPDATE ON toys FOR EACH ROW INSERT INTO heap VALUES (NEW.user_id, NEW.n)",
]);

const IMPORTS: Table = Table::empty(
    "imports",
    ByUserId,
    &[
        ("label", "VARCHAR(12) DEFAULT 'none'"),
        ("user_id", "INT NOT NULL"),
        // Were it NOT NULL, a load that failed on a NULL would have MySQL fail the next write to the table too.
        ("amount", "DECIMAL(6,2) DEFAULT 1"),
        ("body", "BLOB"),
    ],
    "PRIMARY KEY (user_id)",
);

const STAMPS: Table = Table::empty(
    "stamps",
    Broadcast,
    &[
        ("id", "INT NOT NULL"),
        ("value", "VARCHAR(64)"),
        ("token", "CHAR(36) DEFAULT (UUID())"),
        ("touched", "TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6)"),
    ],
    "PRIMARY KEY (id)",
);

const SERIALS: Table = Table::empty(
    "serials",
    NoRule,
    &[("id", "INT NOT NULL AUTO_INCREMENT"), ("owner", "BIGINT"), ("total", "DECIMAL(20,9)")],
    "PRIMARY KEY (id), UNIQUE KEY (owner)",
);
