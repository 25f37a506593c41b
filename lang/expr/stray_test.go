package expr

import "testing"

func TestALoneLiteralIsRefusedOnlyWhereItCouldBeAnOperand(t *testing.T) {
	for src, allowed := range map[string]bool{
		"no":                            true,
		"{{n}} and yes":                 true,
		"{{n}} > 1 and yes":             true,
		"{{n}} <= 1 or 'false'":         true,
		"{{a}} == x or true":            true,
		"{{n}} > 5 or 10":               false,
		"{{a}} == yes or no":            false,
		"{{n}} > 1 and {{a}} == x or y": false,
		"{{n}} > 1 and yes and 2":       false,
	} {
		if _, err := ParseCondition(src); (err == nil) != allowed {
			t.Errorf("%s: error %v, want allowed = %t", src, err, allowed)
		}
	}
}
