<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="shop.CartTest" time="0.087" tests="4" errors="1" skipped="1" failures="1">
  <testcase name="parses" classname="shop.CartTest" time="0.011">
    <error message="For input string: &quot;x&quot;" type="java.lang.NumberFormatException">java.lang.NumberFormatException: For input string: "x"
	at shop.CartTest.parses(CartTest.java:6)
</error>
  </testcase>
  <testcase name="ok" classname="shop.CartTest" time="0"/>
  <testcase name="later" classname="shop.CartTest" time="0">
    <skipped/>
  </testcase>
  <testcase name="total" classname="shop.CartTest" time="0.001">
    <failure message="expected:&lt;2&gt; but was:&lt;1&gt;" type="java.lang.AssertionError"><![CDATA[java.lang.AssertionError: expected:<2> but was:<1>
	at shop.CartTest.total(CartTest.java:5)
]]></failure>
  </testcase>
</testsuite>