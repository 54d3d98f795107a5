// Package fleet is a gateway's side of a fleet, and the messages that pass
// between it and the hub over NATS JetStream. docs/fleet.md describes both.
//
// NATS lets a gateway publish on its own subjects alone. Every message is also
// signed by its sender, so neither side has to trust the servers between them.
package fleet

import "strings"

// A Topic is a kind of message. Each gateway has a subject of its own in each.
type Topic string

// The topics.
const (
	// From a gateway. The hub keeps the latest of each.
	HealthTopic   Topic = "health"
	AlertsTopic   Topic = "alerts"
	BaselineTopic Topic = "baseline"
	// From a gateway, in order.
	LessonTopic  Topic = "lesson"
	ReceiptTopic Topic = "receipt"
	// From the hub, kept until the gateway has acted on it.
	OrderTopic Topic = "order"
	// Between a console and a gateway that is connected, and never stored.
	QuestionTopic Topic = "question"
	AnswerTopic   Topic = "answer"
)

// What the hub keeps in JetStream.
const (
	StateStream   = "ICSDQN_STATE"
	HistoryStream = "ICSDQN_HISTORY"
	OrderStream   = "ICSDQN_ORDERS"
	OfferBucket   = "ICSDQN_NETWORKS"
	OfferObject   = "network"
)

// Subject returns the subject of the gateway with an ID.
func (t Topic) Subject(id string) string { return "icsdqn." + string(t) + "." + id }

// SplitSubject undoes Subject.
func SplitSubject(subject string) (t Topic, id string) {
	topic, id, _ := strings.Cut(strings.TrimPrefix(subject, "icsdqn."), ".")
	return Topic(topic), id
}

func inbox(id string) string { return "_INBOX_" + id }

// Permissions returns all that the gateway with an ID may publish and subscribe to.
func Permissions(id string) (publish, subscribe []string) {
	for _, t := range []Topic{HealthTopic, AlertsTopic, BaselineTopic, LessonTopic, ReceiptTopic} {
		publish = append(publish, t.Subject(id))
	}
	orders, offers := OrderStream+"."+id, "OBJ_"+OfferBucket
	publish = append(publish,
		AnswerTopic.Subject(id)+".*",

		// Its own orders. Acknowledgements have an older and a newer form.
		"$JS.API.CONSUMER.INFO."+orders,
		"$JS.API.CONSUMER.MSG.NEXT."+orders,
		"$JS.ACK."+orders+".>",
		"$JS.ACK.*.*."+orders+".>",

		// Reading the object store.
		"$JS.API.STREAM.INFO."+offers,
		"$JS.API.DIRECT.GET."+offers+".>",
		"$JS.API.CONSUMER.CREATE."+offers+".>",
		"$JS.API.CONSUMER.DELETE."+offers+".*",
		"$JS.FC."+offers+".>",
		"$JS.FC.*.*."+offers+".>",
	)
	return publish, []string{inbox(id) + ".>", QuestionTopic.Subject(id)}
}
