package compat

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/lib/pq"
	"github.com/shopspring/decimal"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/pgtest"
)

type Author struct {
	gorm.Model
	Email   string          `gorm:"size:80;uniqueIndex"`
	Royalty decimal.Decimal `gorm:"type:numeric(9,2)"`
	Aliases pq.StringArray  `gorm:"type:text[]"`
	Profile map[string]int  `gorm:"type:jsonb;serializer:json"`
	Active  bool            `gorm:"default:true"`
	Books   []Book
}

type Book struct {
	ID       uint
	AuthorID uint
	Title    string
	Reading  time.Duration
	Genres   []Genre `gorm:"many2many:book_genres"`
}

type Genre struct {
	ID   uint
	Name string
}

// changes records the statements that change the schema.
type changes struct {
	logger.Interface
	seen []string
}

func (c *changes) Trace(_ context.Context, _ time.Time, statement func() (string, int64), _ error) {
	if sql, _ := statement(); strings.HasPrefix(sql, "ALTER") || strings.HasPrefix(sql, "CREATE") {
		c.seen = append(c.seen, sql)
	}
}

func TestGORM(t *testing.T) {
	eachDB(t, func(t *testing.T, db *sql.DB) { useGORM(t, postgres.Config{Conn: db}, false) })
	t.Run("by name, prepared", func(t *testing.T) {
		useGORM(t, postgres.Config{DriverName: "pglean", DSN: pgtest.URL(t)}, true)
	})
}

func useGORM(t *testing.T, config postgres.Config, prepare bool) {
	log := &changes{Interface: logger.Discard}
	db, err := gorm.Open(postgres.New(config), &gorm.Config{TranslateError: true, PrepareStmt: prepare, Logger: log})
	check.OK(t, err)
	check.OK(t, db.AutoMigrate(&Author{}, &Book{}, &Genre{}))
	check.Equal(t, len(log.seen) > 0, true)
	log.seen = nil
	check.OK(t, db.AutoMigrate(&Author{}, &Book{}, &Genre{}))
	check.Equal(t, log.seen, nil)

	in := Author{
		Email: "a@example.com", Royalty: decimal.New(1250, -2), Aliases: pq.StringArray{"x y"}, Profile: map[string]int{"n": 1},
		Books: []Book{{Title: "One", Reading: time.Hour, Genres: []Genre{{Name: "sf"}, {Name: "crime"}}}},
	}
	check.OK(t, db.Create(&in).Error)
	var out Author
	check.OK(t, db.Preload("Books.Genres").First(&out, "email = ?", in.Email).Error)
	out.CreatedAt, out.UpdatedAt = in.CreatedAt, in.UpdatedAt // the server keeps no nanoseconds
	check.Equal(t, out, in)

	check.Is(t, db.Create(&Author{Email: in.Email}).Error, gorm.ErrDuplicatedKey)
	check.Is(t, db.Create(&Book{AuthorID: 99}).Error, gorm.ErrForeignKeyViolated)
	check.OK(t, db.Transaction(func(tx *gorm.DB) error {
		err := tx.Transaction(func(tx *gorm.DB) error { return tx.Create(&Author{Email: in.Email}).Error })
		if !errors.Is(err, gorm.ErrDuplicatedKey) {
			t.Errorf("the nested transaction gave %v", err)
		}
		return tx.Delete(&in).Error
	}))
	check.Is(t, db.First(&Author{}).Error, gorm.ErrRecordNotFound)

	var rows []map[string]any
	check.OK(t, db.Table("authors").Select("id, email, royalty, active").Find(&rows).Error)
	check.Equal(t, rows, []map[string]any{{"id": int64(1), "email": in.Email, "royalty": "12.50", "active": true}})
}
