package input

import (
	"encoding/json"
	"errors"
	"strings"
)

// ParseJSON reads what Terraform's jsonencode wrote. Its error quotes nothing, since the text may hold a secret.
func ParseJSON(text string) (Value, error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var decoded any
	if decoder.Decode(&decoded) != nil {
		return Value{}, errors.New("it is not JSON")
	}
	return fromJSON(decoded), nil
}

func fromJSON(decoded any) Value {
	switch decoded := decoded.(type) {
	case string:
		return TextValue(decoded)
	case json.Number:
		return NumberValue(decoded.String())
	case bool:
		return BoolValue(decoded)
	case []any:
		items := make([]Value, len(decoded))
		for i, item := range decoded {
			items[i] = fromJSON(item)
		}
		return ListValue(items...)
	case map[string]any:
		fields := make(Fields, len(decoded))
		for name, field := range decoded {
			fields[name] = fromJSON(field)
		}
		return MapValue(fields)
	}
	return Value{}
}
