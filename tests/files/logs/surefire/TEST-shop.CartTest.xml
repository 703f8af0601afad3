<?xml version="1.0" encoding="UTF-8"?>
<testsuite xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="https://maven.apache.org/surefire/maven-surefire-plugin/xsd/surefire-test-report.xsd" name="shop.CartTest" time="0.975" tests="8" errors="3" skipped="1" failures="2">
  <properties>
  </properties>
  <testcase name="broken" classname="shop.CartTest" time="0.138">
    <error message="no" type="java.lang.IllegalStateException">java.lang.IllegalStateException: no
</error>
    <rerunError message="no" type="java.lang.IllegalStateException">
      <stackTrace>java.lang.IllegalStateException: no
</stackTrace>
    </rerunError>
    <rerunError message="no" type="java.lang.IllegalStateException">
      <stackTrace>java.lang.IllegalStateException: no
</stackTrace>
    </rerunError>
  </testcase>
  <testcase name="ok" classname="shop.CartTest" time="0"/>
  <testcase name="later" classname="shop.CartTest" time="0">
    <skipped/>
  </testcase>
  <testcase name="thirdTry" classname="shop.CartTest" time="0">
    <flakyFailure type="java.lang.AssertionError">
      <stackTrace>java.lang.AssertionError
</stackTrace>
    </flakyFailure>
    <flakyFailure type="java.lang.AssertionError">
      <stackTrace>java.lang.AssertionError
</stackTrace>
    </flakyFailure>
  </testcase>
</testsuite>
