package threads

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheLimitWinsOverTheVariableAndNeitherPassesTheCores(t *testing.T) {
	const cores = 8
	for _, c := range []struct {
		limit    int
		variable string
		want     int
	}{
		{0, "", cores}, {3, "", 3}, {99, "", cores}, {5, "2", 5}, {0, "2", 2},
		{0, "99", cores}, {0, "0", cores}, {0, "-1", cores}, {0, "many", cores},
	} {
		assert.Equal(t, c.want, allowed(c.limit, c.variable, cores), "%+v", c)
	}
}
