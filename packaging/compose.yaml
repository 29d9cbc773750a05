# Three nodes on one machine. Before the first start it needs a certificate and a user: see docs/cluster.md.
name: jpmq

x-node: &node
  image: jpmq
  restart: unless-stopped
  secrets: [peer.crt, peer.key]

x-settings: &settings
  JPMQ_PEERS: a=a:7671,b=b:7671,c=c:7671
  JPMQ_PEER_LISTEN: 0.0.0.0:7671
  JPMQ_PEER_CERT: /run/secrets/peer.crt
  JPMQ_PEER_KEY: /run/secrets/peer.key
  JPMQ_PEER_CA: /run/secrets/peer.crt
  JPMQ_HTTP_HOST: a,b,c

# A node would otherwise advertise its name, which a client outside Docker cannot resolve.
services:
  a:
    <<: *node
    environment:
      <<: *settings
      JPMQ_NODE: a
      JPMQ_ADVERTISE: amqp://127.0.0.1:5672
    ports: ["127.0.0.1:5672:5672", "127.0.0.1:8672:8672"]
    volumes: ["a:/var/lib/jpmq"]
  b:
    <<: *node
    environment:
      <<: *settings
      JPMQ_NODE: b
      JPMQ_ADVERTISE: amqp://127.0.0.1:5673
    ports: ["127.0.0.1:5673:5672", "127.0.0.1:8673:8672"]
    volumes: ["b:/var/lib/jpmq"]
  c:
    <<: *node
    environment:
      <<: *settings
      JPMQ_NODE: c
      JPMQ_ADVERTISE: amqp://127.0.0.1:5674
    ports: ["127.0.0.1:5674:5672", "127.0.0.1:8674:8672"]
    volumes: ["c:/var/lib/jpmq"]

volumes: {a: {}, b: {}, c: {}}

secrets:
  peer.crt: {file: ./peer.crt}
  peer.key: {file: ./peer.key}
