#!/usr/bin/env ruby
# Writes through redis-rb.
require "redis"

def password(name) = ENV.fetch(name).then { |text| text unless text.empty? }
def report(word, detail) = puts("#{word} #{(Time.now.to_f * 1000).to_i} #{detail}")

$stdout.sync = true
puts "version #{Redis::VERSION}"
monitors = ENV.fetch("MONITORS").split(",").map do |addr|
  host, port = addr.split(":")
  { host: host, port: port.to_i, password: password("MONITOR_PASSWORD") }
end
client = Redis.new(url: "redis://#{ENV.fetch("GROUP")}", sentinels: monitors, role: :master,
                   password: password("NODE_PASSWORD"))

(0..).each do |value|
  begin
    client.sadd(ENV.fetch("CLIENT"), [value])
    report("ack", value)
  rescue Redis::BaseError => e
    report("error", e.inspect)
  end
  sleep ENV.fetch("INTERVAL_MS").to_i / 1000.0
end
