package drivertests

import (
	"bytes"
	"database/sql"
	"encoding/hex"
	"fmt"
	"math"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	_ "github.com/go-sql-driver/mysql"
)

func address(options string) string {
	name, port := os.Getenv("RHUMB_DATABASE"), os.Getenv("RHUMB_PORT")
	return fmt.Sprintf("%s:%s@tcp(127.0.0.1:%s)/%s?parseTime=true&%s", name, name, port, name, options)
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func same[T any](t *testing.T, got, expected T) {
	t.Helper()
	if !reflect.DeepEqual(got, expected) {
		t.Fatalf("got %.300v, expected %.300v", fmt.Sprint(got), fmt.Sprint(expected))
	}
}

func TestDatabaseSQL(t *testing.T) {
	for _, options := range []string{"interpolateParams=true", "interpolateParams=false"} {
		t.Run(options, func(t *testing.T) {
			db := must(sql.Open("mysql", address("multiStatements=true&"+options)))
			defer db.Close()
			must(db.Exec(string(must(os.ReadFile("../schema.sql")))))
			crud(t, db)
			batchAndPage(t, db)
			everyType(t, db)
		})
	}
}

func crud(t *testing.T, db *sql.DB) {
	key := must(must(db.Exec("INSERT INTO customers (name) VALUES (?)", "Ann")).LastInsertId())
	same(t, must(must(db.Exec("UPDATE customers SET name = ? WHERE id = ?", "Anne", key)).RowsAffected()), 1)
	var found int64
	check(db.QueryRow("SELECT id FROM customers WHERE name = ?", "Anne").Scan(&found))
	same(t, found, key)
	same(t, must(must(db.Exec("DELETE FROM customers WHERE id = ?", key)).RowsAffected()), 1)
}

func batchAndPage(t *testing.T, db *sql.DB) {
	tx := must(db.BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelReadCommitted}))
	first := must(must(tx.Exec("INSERT INTO customers (name) VALUES ('a')" + strings.Repeat(", ('a')", 9))).LastInsertId())
	insert := must(tx.Prepare("INSERT INTO orders (customer_id, amount) VALUES (?, ?)"))
	for amount := range int64(10) {
		must(insert.Exec(first+amount, amount))
	}
	check(tx.Commit())
	tx = must(db.Begin())
	same(t, must(must(tx.Exec("DELETE FROM orders")).RowsAffected()), 10)
	check(tx.Rollback())

	var page [][2]int64
	rows := must(db.Query("SELECT customer_id, COUNT(*) OVER () FROM orders ORDER BY amount LIMIT ?, ?", 3, 2))
	for rows.Next() {
		var row [2]int64
		check(rows.Scan(&row[0], &row[1]))
		page = append(page, row)
	}
	check(rows.Err())
	same(t, page, [][2]int64{{first + 3, 10}, {first + 4, 10}})
}

// Sample has a value of every column type, in the columns' order.
type Sample struct {
	ID         int `gorm:"autoIncrement:false"`
	ATinyint   *int8
	ABoolean   *bool
	ASmallint  *int16
	AMediumint *int32 `gorm:"size:24"`
	AnInt      *int32
	ABigint    *int64
	AnUnsigned *uint64
	ADecimal   *string `gorm:"type:decimal(30,10)"`
	AFloat     *float32
	ADouble    *float64
	ABit       *[]byte    `gorm:"type:bit(16)"`
	ADate      *time.Time `gorm:"type:date"`
	ATime      *string    `gorm:"type:time(6)"`
	ADatetime  *time.Time `gorm:"precision:6"`
	ATimestamp *time.Time `gorm:"type:timestamp(6) NULL"`
	AYear      *int       `gorm:"type:year"`
	AChar      *string    `gorm:"type:char(4)"`
	AVarchar   *string    `gorm:"size:40"`
	AText      *string
	ABinary    *[]byte `gorm:"type:binary(4)"`
	AVarbinary *[]byte `gorm:"size:8"`
	ABlob      *[]byte
	AnEnum     *string `gorm:"type:enum('small','large')"`
	ASet       *string `gorm:"type:set('a','b','c')"`
	AJSON      *string `gorm:"column:a_json;type:json"`
	AGeometry  *[]byte `gorm:"type:geometry"`
}

func to[T any](value T) *T { return &value }

// The rows that sample_reads.sql expects.
func samples() []Sample {
	moment := time.Date(2024, 2, 29, 13, 14, 15, 123456000, time.UTC)
	var rows []Sample
	for id := range 4 {
		rows = append(rows, Sample{
			id + 1, to[int8](-128), to(true), to[int16](-32768), to[int32](-8388608), to[int32](math.MinInt32),
			to[int64](math.MinInt64), to[uint64](math.MaxUint64), to("12345678901234567890.0123456789"),
			to[float32](1.5), to(math.Pi), &[]byte{1, 2},
			to(moment.Truncate(24 * time.Hour)), to("100:00:00.000005"), &moment, &moment, to(2024),
			to("ab"), to(`it's \ 订单 😀`), to(strings.Repeat("x", 70_000)), to([]byte("\x00\xff'\\")), &[]byte{128, 0},
			to(bytes.Repeat([]byte{0, 39, 255}, 25_600)), to("large"), to("a,c"), to(`{"a": [1, 2]}`),
			to(must(hex.DecodeString("000000000101000000000000000000f03f0000000000000040"))),
		})
	}
	return append(rows, Sample{ID: 5})
}

func (sample *Sample) cells() (pointers []any) {
	fields := reflect.ValueOf(sample).Elem()
	for at := range fields.NumField() {
		pointers = append(pointers, fields.Field(at).Addr().Interface())
	}
	return pointers
}

// Each read gets a parameter, so that it may be prepared.
func assertRead(t *testing.T, query func(string, ...any) []Sample) {
	for read := range strings.Lines(string(must(os.ReadFile("../sample_reads.sql")))) {
		rows := query(strings.Replace(read, "WHERE", "WHERE ? AND", 1), true)
		same(t, rows, []Sample{samples()[(rows[0].ID-1)%4], {ID: 5}})
	}
}

func everyType(t *testing.T, db *sql.DB) {
	for _, sample := range samples() {
		must(db.Exec("INSERT INTO samples VALUES (?"+strings.Repeat(", ?", 26)+")", sample.cells()...))
	}
	assertRead(t, func(read string, values ...any) (found []Sample) {
		rows := must(db.Query(read, values...))
		for rows.Next() {
			var sample Sample
			check(rows.Scan(sample.cells()...))
			found = append(found, sample)
		}
		check(rows.Err())
		return found
	})
}
