package fromartemis_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/fromartemis"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/topology"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/topology/topologytest"
	"github.com/jpmq/jpmq/typesys/source"
)

func configuration(core string) string {
	return `<?xml version="1.0" encoding="UTF-16"?>
		<configuration xmlns="urn:activemq" xmlns:xi="http://www.w3.org/2001/XInclude"><core xmlns="urn:activemq:core">` + core + `</core></configuration>`
}

var included = map[string]string{
	"home/etc/more.xml": `<addresses><address name="${name:jobs}"><anycast/></address></addresses>`,
	"home/etc/loop.xml": `<a><include xmlns="http://www.w3.org/2001/XInclude" href="loop.xml"/></a>`,
}

func translate(file string) (topology.Result, error) {
	return fromartemis.Import(source.New("home/etc/broker.xml", file), func(path string) (source.Span, error) {
		if text, ok := included[filepath.ToSlash(path)]; ok {
			return source.New(path, text), nil
		}
		return source.Span{}, os.ErrNotExist
	})
}

var cases = []struct {
	name, file, want string
	notes            []string
}{
	{
		name: "addresses and filters",
		file: configuration(`<addresses>
			<address name="plain"><anycast><queue name="plain" max-consumers="1" purge-on-no-consumers="true"><durable>true</durable></queue></anycast></address>
			<address name="events"><multicast>
				<queue name="a"><filter string="color in ('it''s', 'AMQSize') and AMQPriority &gt; 4L and not &quot;x-y&quot;/2 = 1.5e3"/></queue>
				<queue name="b"><filter string="AMQSize > 5"/></queue>
				<queue name="c"><filter string="XPATH '/a'"/></queue>
			</multicast></address>
			<address name="work"><anycast>
				<queue name="work"><filter string="n = 1"/></queue><queue name="second"/><queue name="third"/>
			</anycast></address>
		</addresses>`),
		want: `DEFINE DEFAULTS '#'; SET max_deliveries = 10; SET group_by = @group_id; SET group_affinity = TRUE; SET dedup_by = @props._AMQ_DUPL_ID; END;
			DEFINE QUEUE a; FROM events WHERE @props.color IN ('it''s', 'AMQSize') AND LEAST(@header_priority, 9) > 4 AND NOT @props."x-y" / 2 = 1500.0; END;
			DEFINE QUEUE b; END; DEFINE QUEUE c; END; DEFINE QUEUE plain; SET single_consumer = TRUE; END;
			DEFINE QUEUE second; FROM work WHERE NOT COALESCE(@props.n = 1, FALSE); END; DEFINE QUEUE third; END;
			DEFINE QUEUE "work::work"; FROM work WHERE @props.n = 1; END;`,
		notes: []string{
			`cannot read "AMQSize"`, "XPATH", "purge-on-no-consumers", "the first that takes it", "the first gets all", "still get this one",
			`"second": consumers must give this name`, `"third": consumers must give this name`,
		},
	},
	{
		name: "diverts and wildcards",
		file: configuration(`<addresses>
			<address name="n.in"><multicast><queue name="stay"/></multicast></address>
			<address name="n.other"/>
			<address name="n.#"><multicast><queue name="all"/></multicast></address>
			<address name="big"><anycast><queue name="big"/></anycast></address>
		</addresses><diverts>
			<divert name="take"><address>n.in</address><forwarding-address>big</forwarding-address><filter string="n > 9"/><exclusive>true</exclusive></divert>
			<divert name="copy"><address>n.in</address><forwarding-address>spy, big</forwarding-address><routing-type>ANYCAST</routing-type>
				<transformer><class-name>T</class-name></transformer></divert>
		</diverts>`),
		want: `DEFINE QUEUE all; FROM n.in WHERE NOT COALESCE(@props.n > 9, FALSE); FROM 'n.#' WHERE @topic NOT IN ('n.in'); END;
			DEFINE QUEUE big; FROM n.in WHERE @props.n > 9; FROM n.in WHERE NOT COALESCE(@props.n > 9, FALSE); END;
			DEFINE QUEUE spy; FROM n.in WHERE NOT COALESCE(@props.n > 9, FALSE); END;`,
		notes: []string{"transformer", `only a divert names the address "spy"`, "its subscribers also get"},
	},
	{
		name: "settings go by the address, in the order that Artemis gives them",
		file: configuration(`<address-settings>
			<address-setting match="#"><dead-letter-address>DLA</dead-letter-address><expiry-address>E</expiry-address><max-size-bytes>1G</max-size-bytes></address-setting>
			<address-setting match="a.b.#"><max-delivery-attempts>3</max-delivery-attempts><redelivery-delay>500</redelivery-delay>
				<redelivery-delay-multiplier>2.0</redelivery-delay-multiplier></address-setting>
			<address-setting match="*.*.*"><max-delivery-attempts>-1</max-delivery-attempts><address-full-policy>FAIL</address-full-policy></address-setting>
			<address-setting match="pri*"><default-last-value-key>a b</default-last-value-key><expiry-delay>soon</expiry-delay></address-setting>
		</address-settings><addresses>
			<address name="DLA"><anycast><queue name="DLQ"/></anycast></address>
			<address name="a.b.c"><multicast><queue name="q"/></multicast></address>
			<address name="prices"><anycast><queue name="prices" group-buckets="0"/></anycast></address>
		</addresses>`),
		want: `SET max_deliveries = 10; SET dead_letter = 'DLQ';
			DEFINE DEFAULTS 'a.b.#'; SET max_deliveries = 3; SET retry_delay = '500ms'; SET retry_delay_max = '5s'; END;
			DEFINE TOPIC a.b.c; SET max_deliveries = NULL; END;
			DEFINE QUEUE DLQ; FROM DLA; END;
			DEFINE QUEUE prices; SET group_by = NULL; SET group_affinity = FALSE; SET last_value_by = @props."a b"; END;
			DEFINE QUEUE q; FROM a.b.c; SET max_deliveries = NULL; SET retry_delay = '500ms'; SET retry_delay_max = '5s'; SET max_bytes = 1073741824; END;`,
		notes: []string{`not to "E"`, `expiry-delay = "soon"`, "later ones will not get them", "consumers must give this name"},
	},
	{
		name: "another wildcard syntax",
		file: configuration(`<wildcard-addresses><delimiter>/</delimiter><single-word>+</single-word></wildcard-addresses>
			<addresses><address name="a/b.c"/><address name="a/+"><multicast><queue name="q"/></multicast></address></addresses>
			<address-settings><address-setting match="a/+"><expiry-delay>1000</expiry-delay></address-setting></address-settings>`),
		want:  `DEFINE TOPIC a/b.c; SET ttl = '1s'; END; DEFINE QUEUE q; FROM a/b.c; SET ttl = '1s'; END;`,
		notes: []string{"only from the addresses in this file", "later ones will not get them"},
	},
	{
		name: "includes, and the rest",
		file: configuration(`<name>b</name><cluster-password>secret</cluster-password><bridges><bridge name="up"><password>secret</password></bridge></bridges>
			<xi:include href="${artemis.instance}/etc/more.xml"/><xi:include href="gone.xml"/>`),
		want:  `DEFINE QUEUE jobs; END;`,
		notes: []string{"left out: name, cluster-password", `with "up"`, `"gone.xml" is left out`, `its default, "jobs"`},
	},
	{
		name: "the forms of version 1",
		file: `<configuration><jms><queue name="j"><durable>false</durable></queue><topic name="t"/></jms>
			<core><queues><queue name="q"><address>t</address></queue></queues></core></configuration>`,
		want:  `DEFINE TOPIC t; END; DEFINE QUEUE j; END; DEFINE QUEUE q; FROM t; END;`,
		notes: []string{`durable = "false"`},
	},
}

func TestImport(t *testing.T) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			r, err := translate(c.file)
			if err != nil {
				t.Fatal(err)
			}
			topologytest.Expect(t, r, c.want, c.notes...)
			if strings.Contains(r.Definitions, "secret") {
				t.Error("a password is shown")
			}
		})
	}
}

func TestErrors(t *testing.T) {
	for file, want := range map[string]string{
		"":                               "expected XML",
		`{"queues": []}`:                 "expected XML",
		"<beans><broker/></beans>":       "there is no <core> in <beans>",
		"<core>\n<addresses></core>":     "2:19: not valid XML: element <addresses> closed by </core>",
		"<core/><core/>":                 "second root element",
		strings.Repeat("<core>", 20_000): "not valid XML",
		configuration(`<xi:include href="loop.xml"/>`): "or each other",
	} {
		if _, err := translate(file); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.100s: got %v, want %s", file, err, want)
		}
	}
}

func FuzzImport(f *testing.F) {
	for _, c := range cases {
		f.Add(c.file)
	}
	f.Fuzz(func(t *testing.T, file string) {
		if r, err := translate(file); err == nil {
			topologytest.Sound(t, r)
		}
	})
}
