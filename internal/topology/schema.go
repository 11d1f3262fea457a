package topology

import "time"

// The types in this file are the bus file's syntax. A struct is a mapping with fixed keys, a slice of pointers to
// structs is a mapping of entries by name, and any other slice is one value or a list. An embedded struct lends
// its keys to the one around it. The tags are:
//
//	key       the key that sets the field; a field without one receives the entry's name
//	required  an example of the key's value, if the key must be there
//	default   the value if the key is left out; a list's items are separated by commas
//	min, max  inclusive bounds
//	form      "whole": the field takes its entry's whole value, in place of keys
//	          "sequence": the structs are items of a list, without names
//	          "filled": there must be at least one entry
//	secret    no mistake quotes what is written there

type busSpec struct {
	Bus              identifier        `key:"bus" required:"Bus1"`
	Insecure         flag              `key:"insecure"`
	IdleTimeout      duration          `key:"idle-timeout" default:"30s" min:"100ms" max:"24h"`
	Engines          []*engineSpec     `key:"engines" required:"{ME1: {address: 127.0.0.1:5672}}"`
	Clusters         []*clusterSpec    `key:"clusters"`
	Queues           []*queueSpec      `key:"queues"`
	TopicSpaces      []*topicSpaceSpec `key:"topic-spaces"`
	SubscriptionHome reference         `key:"subscription-home"`
	ForeignBuses     []*foreignBusSpec `key:"foreign-buses"`

	Aliases             []*aliasSpec              `key:"aliases"`
	ForeignDestinations []*foreignDestinationSpec `key:"foreign-destinations"`
	Mediations          []*mediationSpec          `key:"mediations"`

	History *historySpec `key:"history"`

	TLS   *tlsSpec    `key:"tls"`
	Users []*userSpec `key:"users" secret:"true"`
	Roles *rolesSpec  `key:"roles"`
}

type tlsSpec struct {
	Cert   fileName `key:"cert" required:"me.pem"`
	Key    fileName `key:"key" required:"me.key"`
	CA     fileName `key:"ca"`
	Mutual flag     `key:"mutual"`
}

type userSpec struct {
	Name     principal
	Password passwordHash `key:"password"`
	Groups   []principal  `key:"groups"`
}

type rolesSpec struct {
	Connector []principal  `key:"connector"`
	Sender    []*grantSpec `key:"sender"`
	Receiver  []*grantSpec `key:"receiver"`
	Browser   []*grantSpec `key:"browser"`
	Mediator  []*grantSpec `key:"mediator"`
	Viewer    []principal  `key:"viewer"`
	Admin     []principal  `key:"admin"`
}

type grantSpec struct {
	Name    reference
	Holders []principal `form:"whole"`
}

type historySpec struct {
	Keep       duration       `key:"keep" default:"24h" min:"0s" max:"87600h"`
	MaxBytes   byteSize       `key:"max-bytes" default:"256MiB" min:"64KiB"`
	Properties []propertyName `key:"properties"`
}

type engineSpec struct {
	Name      identifier
	Address   []endpoint `key:"address" required:"127.0.0.1:5672"`
	Listen    endpoint   `key:"listen"`
	Admin     endpoint   `key:"admin"`
	MaxMemory byteSize   `key:"max-memory" default:"48MiB" min:"1MiB"`

	MaxClientMemory byteSize `key:"max-client-memory" default:"256MiB" min:"8MiB"`

	User     principal `key:"user"`
	Store    reference `key:"store" secret:"true"`
	Draining flag      `key:"draining"`
}

type clusterSpec struct {
	Name    identifier
	Engines []reference `form:"whole"`
}

type queueSpec struct {
	Name        queueName
	Member      reference        `key:"member"`
	Deduplicate *deduplicateSpec `key:"deduplicate"`
	destinationSpec
}

type deduplicateSpec struct {
	Window duration     `key:"window" default:"2m" min:"1ms" max:"8760h"`
	Key    propertyName `key:"key"`
}

type topicSpaceSpec struct {
	Name     topicSpaceName
	WhenFull remedy `key:"when-full" default:"block"`
	destinationSpec
}

// destinationSpec has the keys that queues and topic spaces share.
type destinationSpec struct {
	MaxDepth         count      `key:"max-depth" min:"1"`
	MaxBytes         byteSize   `key:"max-bytes" min:"1"`
	MaxDeliveries    count      `key:"max-deliveries" default:"5" min:"1" max:"2147483647"`
	RedeliveryDelays []duration `key:"redelivery-delays" default:"0s,1s,5s,30s" min:"0s"`
	Exception        reference  `key:"exception"`
	OnFailure        remedy     `key:"on-failure"`
	StrictOrder      flag       `key:"strict-order"`
	attributeSpec
}

// attributeSpec has no defaults, because a key that is left out is decided by the layer beneath.
type attributeSpec struct {
	DefaultReliability level    `key:"default-reliability"`
	MaxReliability     level    `key:"max-reliability"`
	ProducerOverride   flag     `key:"producer-override"`
	Priority           priority `key:"priority"`
	SendAllowed        flag     `key:"send-allowed"`
	ReceiveAllowed     flag     `key:"receive-allowed"`
	RFH2               flag     `key:"mq-rfh2"`
}

type aliasSpec struct {
	Name   qualifiedName
	Target reference `key:"target" required:"Q1@Bus2"`
	attributeSpec
}

type foreignDestinationSpec struct {
	Name qualifiedName
	attributeSpec
}

type mediationSpec struct {
	Name     reference
	Member   reference   `key:"member"`
	Selector expression  `key:"selector"`
	Steps    []*stepSpec `key:"steps" form:"sequence"`
	External flag        `key:"external"`
	User     principal   `key:"user"`
}

type stepSpec struct {
	Selector expression        `key:"selector"`
	Drop     expression        `key:"drop"`
	Set      []*assignmentSpec `key:"set" form:"filled"`
	Body     expression        `key:"body"`
	Route    expression        `key:"route"`
}

type assignmentSpec struct {
	Name       propertyName
	Expression expression `form:"whole"`
}

type foreignBusSpec struct {
	Name        foreignName
	Via         reference      `key:"via"`
	Link        *linkSpec      `key:"link"`
	MQLink      *mqLinkSpec    `key:"mq-link"`
	AMQPLink    *amqpLinkSpec  `key:"amqp-link"`
	SendAllowed flag           `key:"send-allowed" default:"true"`
	Defaults    *attributeSpec `key:"defaults"`
	SubscribeTo []*mappingSpec `key:"subscribe-to"`
}

type mappingSpec struct {
	Ours   reference
	Theirs topicSpaceName `form:"whole"`
}

// anyLinkSpec has the keys that every kind of link has.
type anyLinkSpec struct {
	Gateway   reference `key:"gateway" required:"ME1"`
	Exception reference `key:"exception"`
	MaxBytes  byteSize  `key:"max-bytes" min:"1"`
	OnFailure remedy    `key:"on-failure" default:"exception"`

	User     principal `key:"user"`
	CA       fileName  `key:"ca"`
	Insecure flag      `key:"insecure"`
}

type linkSpec struct {
	anyLinkSpec
	Remote      []endpoint       `key:"remote"`
	Credentials *credentialsSpec `key:"credentials" secret:"true"`
}

type mqLinkSpec struct {
	anyLinkSpec
	QueueManager   queueManagerName `key:"virtual-queue-manager"`
	Sender         *mqSenderSpec    `key:"sender"`
	Receiver       *mqReceiverSpec  `key:"receiver"`
	BatchSize      count            `key:"batch-size" default:"50" min:"1" max:"9999"`
	MaxMessageSize byteSize         `key:"max-message-size" default:"4MiB" min:"1KiB" max:"100MiB"`
	SequenceWrap   count            `key:"sequence-wrap" default:"999999999" min:"100" max:"999999999"`
	Heartbeat      duration         `key:"heartbeat" default:"15s" min:"0s" max:"999999s"`
	CCSID          ccsid            `key:"ccsid" default:"819"`
	Level          count            `key:"fap-level" default:"4" min:"4" max:"255"`
	Trace          flag             `key:"trace"`
}

type mqSenderSpec struct {
	Channel channelName `key:"channel" required:"BUS1.TO.QM1"`
	Remote  []endpoint  `key:"remote" required:"qm1.example.com:1414"`
}

type mqReceiverSpec struct {
	Channel channelName `key:"channel" required:"QM1.TO.BUS1"`
	Listen  endpoint    `key:"listen" required:"127.0.0.1:5558"`
}

type amqpLinkSpec struct {
	anyLinkSpec
	Remote      reference        `key:"remote" required:"amqp://broker.example.com:5672" secret:"true"`
	Address     reference        `key:"address" default:"{name}"`
	Pull        []*pullSpec      `key:"pull"`
	Credentials *credentialsSpec `key:"credentials" secret:"true"`
}

type pullSpec struct {
	From reference
	Into reference `form:"whole"`
}

type credentialsSpec struct {
	User     reference `key:"user" required:"bus1"`
	Password reference `key:"password" required:"${LINK_PASSWORD}"`
}

// defaultQueue has every key at its default, and no name or member.
var defaultQueue = withDefaults[queueSpec]().queue()

func (s *engineSpec) engine() *Engine {
	e := &Engine{Name: string(s.Name), Listen: string(s.Listen), Admin: string(s.Admin), MaxMemory: int64(s.MaxMemory),
		MaxClientMemory: int64(s.MaxClientMemory), Draining: bool(s.Draining), Addresses: texts(s.Address), Store: string(s.Store), User: string(s.User)}
	if len(s.Address) > 0 {
		e.Address = string(s.Address[0])
	}
	if e.Listen == "" {
		e.Listen = e.Address
	}
	return e
}

func (s *queueSpec) queue() *Queue {
	q := s.definition(string(s.Name))
	q.Member = string(s.Member)
	if s.Deduplicate != nil {
		q.DeduplicateWindow, q.DeduplicateKey = time.Duration(s.Deduplicate.Window), string(s.Deduplicate.Key)
	}
	return q
}

func (s *topicSpaceSpec) topicSpace() *Queue {
	q := s.definition(string(s.Name))
	q.SetAside = s.WhenFull == remedyException
	return q
}

func (s *destinationSpec) definition(name string) *Queue {
	q := &Queue{
		Name:          name,
		MaxDepth:      int64(s.MaxDepth),
		MaxBytes:      int64(s.MaxBytes),
		MaxDeliveries: int(s.MaxDeliveries),
		Exception:     string(s.Exception),
		// Moving a failed message away would let the next one overtake it.
		Block:       s.OnFailure == remedyBlock || s.OnFailure == "" && bool(s.StrictOrder),
		StrictOrder: bool(s.StrictOrder),
		Attributes:  builtIn.values,
	}
	for _, delay := range s.RedeliveryDelays {
		q.RedeliveryDelays = append(q.RedeliveryDelays, time.Duration(delay))
	}
	return q
}

// anyLink returns what the foreign bus's link has, of whichever kind that is, or nil if it has none.
func (s *foreignBusSpec) anyLink() *anyLinkSpec {
	switch {
	case s.Link != nil:
		return &s.Link.anyLinkSpec
	case s.MQLink != nil:
		return &s.MQLink.anyLinkSpec
	case s.AMQPLink != nil:
		return &s.AMQPLink.anyLinkSpec
	}
	return nil
}

func (s *foreignBusSpec) link() *Link {
	keys := s.anyLink()
	l := &Link{
		Bus:         string(s.Name),
		Gateway:     string(keys.Gateway),
		Exception:   string(keys.Exception),
		MaxBytes:    int64(keys.MaxBytes),
		Block:       keys.OnFailure == remedyBlock,
		Pattern:     isPattern(string(s.Name)),
		SendAllowed: bool(s.SendAllowed),
	}
	if len(s.SubscribeTo) > 0 {
		l.SubscribeTo = map[string]string{}
	}
	for _, m := range s.SubscribeTo {
		l.SubscribeTo[string(m.Ours)] = string(m.Theirs)
	}
	return l
}

func texts[T ~string](values []T) (all []string) {
	for _, v := range values {
		all = append(all, string(v))
	}
	return all
}
