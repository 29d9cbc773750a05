package console

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/jpmq/jpmq/broker"
	"github.com/jpmq/jpmq/internal/clustertest"
)

func TestOnlyAClusterOffersItsPage(t *testing.T) {
	p := startShop(t).open("cluster")
	p.see(".notice", "no node of a cluster")
	p.see("nav a", "Queues")
	p.gone("nav a", "Cluster")
}

func TestClusterPage(t *testing.T) {
	needChromium(t)
	t.Parallel()
	c := clustertest.New(t, "a", "b", "c")
	check(t, broker.AddUser(c.Nodes[0].Config.DataDir, "ann", "secret", broker.Rights{Receive: []string{"orders"}}))
	c.StartAll()
	standbys := c.Standbys()
	leader, viewed, other := c.Leader(), standbys[0], standbys[1]
	signIn := func(p *page) {
		p.enter("[name=user]", "ann")
		p.enter("[name=password]", "secret")
		p.keys(kb.Enter)
	}
	p := open(t, viewed.HTTPURL(), "queues")
	seeMember := func(n *clustertest.Node, title, text string) {
		t.Helper()
		p.see("tr[data-key="+n.Name+"] [data-title="+title+"]", text)
	}
	signIn(p)
	p.click("nav a", "Cluster")
	p.list(".stat:nth-child(-n+4) .value", leader.Name, "3 of 3", "1", "0")
	seeMember(leader, "Role", "leader")
	seeMember(other, "Role", "standby")
	seeMember(other, "Lag", "0")

	other.Stop()
	p.poll()
	p.list(".stat:nth-child(-n+3) .value", leader.Name, "2 of 3", "0")
	seeMember(other, "Reachable", "no")
	p.photograph("cluster")

	// The page is needed most when there is no leader, so it must also load then.
	leader.Stop()
	p.see(".stat.bad", "None")
	p.do(chromedp.Reload())
	signIn(p)
	p.see("nav a", "Cluster")
	p.list(".stat:nth-child(-n+2) .value", "None", "1 of 3")
	p.see("main .notice", "majority")
	p.gone(".stale", "")
	p.photograph("cluster-without-leader")

	other.Start()
	p.see(".stat", "2 of 3")
	p.gone(".notice", "")
}
