package control

import (
	"encoding"
	"encoding/json"
	"fmt"
	"net/url"
	"reflect"
	"strings"
)

// queryFields returns the fields of the struct at request by their JSON names.
func queryFields[In any](request *In) map[string]reflect.Value {
	fields, value := map[string]reflect.Value{}, reflect.ValueOf(request).Elem()
	for _, field := range reflect.VisibleFields(value.Type()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			fields[name] = value.FieldByIndex(field.Index)
		}
	}
	return fields
}

// encodeQuery writes each field that is set as in JSON, but without quotes.
func encodeQuery[In any](request *In) (url.Values, error) {
	query := url.Values{}
	for name, field := range queryFields(request) {
		if field.IsZero() {
			continue
		}
		encoded, err := json.Marshal(field.Interface())
		if err != nil {
			return nil, err
		}
		text := string(encoded)
		_ = json.Unmarshal(encoded, &text) // fails, changing nothing, unless it is a string
		query.Set(name, text)
	}
	return query, nil
}

func decodeQuery[In any](query url.Values, request *In) error {
	fields := queryFields(request)
	for name := range query {
		field, known := fields[name]
		if !known {
			return fmt.Errorf("there is no parameter %.40q", name)
		}
		text := query.Get(name)
		var err error
		if textual, ok := field.Addr().Interface().(encoding.TextUnmarshaler); ok {
			err = textual.UnmarshalText([]byte(text))
		} else if field.Kind() == reflect.String {
			field.SetString(text)
		} else {
			err = json.Unmarshal([]byte(text), field.Addr().Interface())
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}
