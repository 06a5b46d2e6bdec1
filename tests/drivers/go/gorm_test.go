package drivertests

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"gorm.io/driver/mysql"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"
)

type Customer struct {
	gorm.Model
	Name   string `gorm:"size:40;index"`
	Orders []Order
}

type Order struct {
	ID         uint
	CustomerID uint
	Amount     int
}

type OrderWithNote struct {
	Order
	Note string `gorm:"size:20;default:none"`
}

func (OrderWithNote) TableName() string { return "orders" }

func TestGORM(t *testing.T) {
	db := must(gorm.Open(mysql.Open(address("")), &gorm.Config{PrepareStmt: true}))
	check(db.Migrator().DropTable(&Order{}, &Customer{}))
	check(db.AutoMigrate(&Customer{}, &Order{}))
	// A second run compares the models with what information_schema says.
	check(db.AutoMigrate(&Customer{}, &OrderWithNote{}))
	same(t, db.Migrator().CurrentDatabase(), os.Getenv("RHUMB_DATABASE"))
	same(t, len(must(db.Migrator().ColumnTypes(&Order{}))), 4)
	same(t, db.Migrator().HasConstraint(&Customer{}, "Orders"), true)
	same(t, db.Migrator().HasIndex(&Customer{}, "Name"), true)

	var customers []Customer
	for n := range 10 {
		customers = append(customers, Customer{Name: fmt.Sprint("c", n), Orders: []Order{{Amount: n}, {Amount: n + 10}}})
	}
	check(db.CreateInBatches(&customers, 4).Error)
	var found Customer
	check(db.Preload("Orders", func(db *gorm.DB) *gorm.DB { return db.Order("amount") }).First(&found, customers[7].ID).Error)
	same(t, found.Orders, customers[7].Orders)

	found.Name, found.Orders[0].Amount = "renamed", 70
	check(db.Session(&gorm.Session{FullSaveAssociations: true}).Save(&found).Error)
	check(db.Delete(&customers[0]).Error)
	undone := errors.New("undone")
	check(db.Transaction(func(tx *gorm.DB) error {
		check(tx.Clauses(clause.Locking{Strength: "UPDATE"}).Find(&[]Order{}).Error)
		same(t, tx.Transaction(func(inner *gorm.DB) error {
			same(t, inner.Where("amount >= ?", 0).Delete(&Order{}).RowsAffected, 20)
			return undone
		}), undone)
		return tx.Model(&Order{}).Where("amount < ?", 10).Update("amount", gorm.Expr("amount + ?", 1)).Error
	}))

	var names []string
	var count, total int64
	check(db.Model(&Customer{}).Count(&count).Order("name").Offset(7).Limit(5).Pluck("name", &names).Error)
	check(db.Model(&Order{}).Select("SUM(amount)").Scan(&total).Error)
	same(t, []any{count, names, total}, []any{int64(9), []string{"c9", "renamed"}, int64(190 + 63 + 9)})

	check(db.Migrator().DropTable(&Sample{}))
	check(db.AutoMigrate(&Sample{}))
	check(db.Create(to(samples())).Error)
	assertRead(t, func(read string, values ...any) (found []Sample) {
		check(db.Raw(read, values...).Scan(&found).Error)
		return found
	})
}
