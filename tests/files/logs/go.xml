<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="10" failures="1" errors="0" time="300.808221">
	<testsuite tests="10" failures="1" time="0.021000" name="shop" timestamp="2026-12-27T05:34:23Z">
		<properties>
			<property name="go.version" value="go1.26.3 linux/amd64"></property>
		</properties>
		<testcase classname="shop" name="TestEverySecond" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestEverySecond&#xA;--- FAIL: TestEverySecond (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="shop" name="TestSkipped" time="0.000000">
			<skipped message="=== RUN   TestSkipped&#xA;    shop_test.go:6: &#xA;--- SKIP: TestSkipped (0.00s)&#xA;"></skipped>
		</testcase>
		<testcase classname="shop" name="TestSkipped" time="0.000000">
			<skipped message="=== RUN   TestSkipped&#xA;    shop_test.go:6: &#xA;--- SKIP: TestSkipped (0.00s)&#xA;"></skipped>
		</testcase>
		<testcase classname="shop" name="TestOk" time="0.000000"></testcase>
		<testcase classname="shop" name="TestEverySecond" time="0.000000"></testcase>
		<testcase classname="shop" name="TestCart/empty" time="0.000000"></testcase>
		<testcase classname="shop" name="TestCart" time="0.000000"></testcase>
		<testcase classname="shop" name="TestOk" time="0.000000"></testcase>
		<testcase classname="shop" name="TestCart/empty" time="0.000000"></testcase>
		<testcase classname="shop" name="TestCart" time="0.000000"></testcase>
	</testsuite>
</testsuites>