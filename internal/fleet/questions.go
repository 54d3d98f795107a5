package fleet

import (
	"context"
	"net/http"
	"net/http/httptest"

	"github.com/nats-io/nats.go"
)

// waitingQuestions are kept while one is answered. NATS drops any more.
const waitingQuestions = 32

// answerQuestions lets the hub's console read the control API. Every question
// is a GET, so none can change anything.
func (m *Member) answerQuestions(ctx context.Context) {
	questions := make(chan *nats.Msg, waitingQuestions)
	if _, err := m.conn.ChanSubscribe(QuestionTopic.Subject(m.ID), questions); err != nil {
		m.log.Warn("the hub's console cannot show this gateway", "error", err)
		return
	}
	for {
		select {
		case <-ctx.Done():
			return
		case message := <-questions:
			if q, err := Unseal[Question](m.Hub, message.Subject, message.Data); err == nil {
				m.answer(ctx, q)
			}
		}
	}
}

func (m *Member) answer(ctx context.Context, q Question) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://gateway"+q.Target, nil)
	if err != nil {
		return
	}
	response, subject := httptest.NewRecorder(), AnswerTopic.Subject(m.ID)+"."+q.ID
	m.handler.ServeHTTP(response, request)
	sealed, err := Seal(m.Key, subject, Answer{response.Code, response.Body.String()})
	if err != nil {
		sealed, _ = Seal(m.Key, subject, Answer{http.StatusBadGateway, `{"error": "that is too large to send to the hub; ask the gateway itself"}`})
	}
	_ = m.conn.Publish(subject, sealed) // the hub tells of an answer that does not come
}
